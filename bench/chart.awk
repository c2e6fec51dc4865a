# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Draws the first card's headline rows as SVG: a panel for each kind of queue.

function text(x, y, anchor, words) {
	printf "<text x=\"%d\" y=\"%d\" text-anchor=\"%s\">%s</text>\n", x, y, anchor, words
}

function box(x, y, w, h, colour) {
	printf "<rect x=\"%.1f\" y=\"%d\" width=\"%.1f\" height=\"%d\" fill=\"%s\"/>\n", x, y, w, h, colour
}

function panel(left, suffix, title,    r, y, name, stock, ours) {
	text(left, TOP - 12, "start", "<tspan font-weight=\"bold\">" title "</tspan>")
	y = TOP
	for (r = 1; r <= num_rows; r++) {
		name = rows[r]
		if (!sub("/" suffix "$", "", name))
			continue
		stock = figure(cards[1], rows[r], "stock")
		ours = figure(cards[1], rows[r], "ours")
		text(left - 8, y + 13, "end", name)
		box(left, y, stock * scale, 9, STOCK)
		box(left, y + 9, ours * scale, 9, OURS)
		box(left + figure(cards[1], rows[r], "floor") * scale - 1, y + 7, 2, 13, FLOOR)
		text(left + (stock > ours ? stock : ours) * scale + 6, y + 13, "start",
		     sprintf("%.1f / %.1f", stock, ours))
		y += PITCH
	}
}

function legend(x, colour, words) {
	box(x, 36, 12, 12, colour)
	text(x + 18, 46, "start", words)
}

END {
	TOP = 84; PITCH = 24; PANEL = 450; LABELS = 140; BARS = 220
	STOCK = "#b0b7bf"; OURS = "#1f6feb"; FLOOR = "#1f2328"
	for (r = 1; r <= num_rows; r++)
		if (figure(cards[1], rows[r], "stock") > longest)
			longest = figure(cards[1], rows[r], "stock")
	scale = BARS / longest
	height = TOP + PITCH * num_rows / 2 + 8

	printf "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\"", 2 * PANEL, height
	print " font-family=\"sans-serif\" font-size=\"12\">"
	box(0, 0, 2 * PANEL, height, "white")
	text(12, 22, "start", "Host CPU time per request in ns, with rings in ordinary memory (simulated " \
	     cards[1] "). Shorter is better.")
	legend(12, STOCK, "stock")
	legend(82, OURS, "ours")
	legend(146, FLOOR, "floor")
	panel(LABELS, "locked", "Locked queue")
	panel(PANEL + LABELS, "td", "Thread domain")
	print "</svg>"
}
