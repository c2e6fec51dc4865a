// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Explains the vendor_err of a completion. */
#include "efa-info.h"
#include "efa_io.h"

static const struct status {
	const char *name;
	const char *wc_name;
	const char *meaning;
	enum ibv_wc_status wc;
} statuses[] = {
#define STATUS(code, name, wc, meaning) \
	[code] = { #name, "IBV_WC_" #wc, meaning, IBV_WC_##wc },
	EFA_IO_STATUSES(STATUS)
#undef STATUS
};

bool status_explain(json_object *report, unsigned long code)
{
	const struct status *status;

	if (code >= sizeof(statuses) / sizeof(*statuses) ||
	    !statuses[code].name)
		return false;

	status = &statuses[code];
	report_number(report, "vendor_err", code);
	report_text(report, "name", "%s", status->name);
	report_text(report, "meaning", "%s", status->meaning);
	report_text(report, "wc_status", "%s", status->wc_name);
	report_text(report, "wc_status_text", "%s",
		    ibv_wc_status_str(status->wc));
	return true;
}
