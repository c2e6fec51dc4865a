# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Reads samples (card, row, column, value) for tables.awk and chart.awk. Cards
# and rows keep the order in which they first appear.

{
	if (!($1 in card_known)) {
		card_known[$1]
		cards[++num_cards] = $1
	}
	if (!($2 in row_known)) {
		row_known[$2]
		rows[++num_rows] = $2
	}
	key = $1 SUBSEP $2 SUBSEP $3
	for (at = ++count[key]; at > 1 && sample[key, at - 1] > $4 + 0; at--)
		sample[key, at] = sample[key, at - 1]
	sample[key, at] = $4 + 0
}

# The mean of the middle half of the samples, or "" if there are none.
function figure(card, row, column,    key, quarter, i, sum) {
	key = card SUBSEP row SUBSEP column
	if (!(key in count))
		return ""
	quarter = int(count[key] / 4)
	for (i = quarter + 1; i <= count[key] - quarter; i++)
		sum += sample[key, i]
	return sum / (count[key] - 2 * quarter)
}

function ratio(a, b) {
	return a == "" || b == "" || b == 0 ? "" : a / b
}

function speed_up(card, row) {
	return ratio(figure(card, row, "stock"), figure(card, row, "ours"))
}
