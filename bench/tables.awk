# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Prints one section's samples as Markdown tables that also read well as text.

function show(value, format) {
	return value == "" ? "-" : sprintf(format, value)
}

# Adds a line of tab-separated cells to the table.
function add(line,    cells, i) {
	num_lines++
	num_columns = split(line, cells, "\t")
	for (i = 1; i <= num_columns; i++) {
		cell[num_lines, i] = cells[i]
		if (length(cells[i]) > width[i])
			width[i] = length(cells[i])
	}
}

function flush(    line, i, text, rule) {
	if (tables++)
		print ""
	for (line = 1; line <= num_lines; line++) {
		text = rule = "|"
		for (i = 1; i <= num_columns; i++) {
			text = text sprintf(" %" (i > 1 ? "" : "-") width[i] "s |", cell[line, i])
			rule = rule sprintf("%" (width[i] + 1) "s", "") (i > 1 ? ":|" : " |")
		}
		print text
		gsub(/ /, "-", rule)
		if (line == 1)
			print rule
	}
	num_lines = 0
	split("", width)
}

function pair(card, row) {
	return show(figure(card, row, "stock"), "%.2f") "\t" \
	       show(figure(card, row, "ours"), "%.2f") "\t" show(speed_up(card, row), "%.2fx")
}

function over_floor(card, row) {
	return ratio(figure(card, row, "ours"), figure(card, row, "floor"))
}

function summary(    c, r, gain, logs, n, worst, near, floors, line) {
	add("card\trows\tgeometric mean\tworst row\tits ratio" \
	    (section == "headline" ? "\twithin 1.5x of floor" : ""))
	for (c = 1; c <= num_cards; c++) {
		logs = n = near = floors = 0
		for (r = 1; r <= num_rows; r++) {
			gain = speed_up(cards[c], rows[r])
			logs += log(gain)
			if (!n++ || gain < speed_up(cards[c], worst))
				worst = rows[r]
			floors += over_floor(cards[c], rows[r]) != ""
			near += over_floor(cards[c], rows[r]) <= 1.5
		}
		line = sprintf("%s\t%d\t%.2fx\t%s\t%.2fx", cards[c], n, exp(logs / n),
			       worst, speed_up(cards[c], worst))
		add(line (section == "headline" ? "\t" (floors ? near : "-") : ""))
	}
	flush()
}

function worst_first(card,    i, j, row) {
	for (i = 2; i <= num_rows; i++) {
		row = rows[i]
		for (j = i; j > 1 && speed_up(card, rows[j - 1]) > speed_up(card, row); j--)
			rows[j] = rows[j - 1]
		rows[j] = row
	}
}

function data_path(    c, r, line, floors, compared) {
	floors = section == "headline"
	compared = speed_up(cards[1], rows[1]) != ""
	for (c = 1; c <= num_cards; c++) {
		if (section == "others" && compared)
			worst_first(cards[c])
		add("ns per request " cards[c] "\tstock\tours\tratio" \
		    (floors ? "\tfloor\tours/floor" : ""))
		for (r = 1; r <= num_rows; r++) {
			line = rows[r] "\t" pair(cards[c], rows[r])
			if (floors)
				line = line "\t" show(figure(cards[c], rows[r], "floor"), "%.2f") \
				       "\t" show(over_floor(cards[c], rows[r]), "%.2fx")
			add(line)
		}
		flush()
	}
	if (compared)
		summary()
}

function control(    c, r) {
	for (c = 1; c <= num_cards; c++) {
		add("control path " cards[c] "\tstock\tours\tratio")
		for (r = 1; r <= num_rows; r++)
			add(rows[r] "\t" pair(cards[c], rows[r]))
		flush()
	}
}

# Two columns of samples, under those titles, and their ratio
function beside(ours, theirs, titles,    r, first, second) {
	add(section "\t" titles)
	for (r = 1; r <= num_rows; r++) {
		first = figure(cards[1], rows[r], ours)
		second = figure(cards[1], rows[r], theirs)
		add(rows[r] "\t" show(first, "%.2f") "\t" show(second, "%.2f") "\t" \
		    show(ratio(first, second), "%.2fx"))
	}
	flush()
}

END {
	if (section == "control")
		control()
	else if (section == "simulator" || section == "programs")
		beside("efasim", "tcp", "efasim\tloopback TCP\tefasim/TCP")
	else if (section == "rc")
		beside("rc", "peer", "RC\tSRD, or as named\tratio")
	else
		data_path()
}
