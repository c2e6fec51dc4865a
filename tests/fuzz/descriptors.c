// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Fuzzes the card with whatever a provider might put in rings and doorbells. */
#include "fuzz/sim.h"

static void set_faults(uint64_t choice)
{
	struct nic_faults faults;

	nic_faults_init(&faults);
	faults.drop = choice & 1 ? 0.3 : 0;
	faults.rnr = choice & 2 ? 0.3 : 0;
	faults.delay_max = choice & 4 ? 2000 : 0;
	faults.error_nth = choice >> 3 & 3;
	faults.error_status = EFA_IO_REMOTE_ABORT;
	nic_set_faults(driven.nic, &faults);
}

static void act(unsigned int action, struct sim_qp *qp, uint16_t dest_qpn)
{
	uint32_t *doorbells[] = { qp->sq_doorbell, qp->rq_doorbell,
				  driven.cq_doorbell, driven.doorbells + QPS };

	switch (action) {
	case 0 ... 4:
		post_send(qp, driven.ahn, dest_qpn);
		break;
	case 5 ... 8:
		post_receive(qp);
		break;
	case 9:
		mutate(doorbells[dest_qpn], sizeof(uint32_t));
		break;
	case 10:
		change_state(qp);
		break;
	case 11:
		nic_dereg_mr(driven.nic, driven.regions[dest_qpn].key);
		break;
	case 12:
		nic_destroy_ah(driven.nic, driven.ahn);
		break;
	default:
		nic_step(driven.nic, action & 1);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	input_begin(data, size);
	card_begin();
	set_faults(take(1));
	while (input_left()) {
		unsigned int choice = take(1), from = choice >> 4 & 3;

		act(choice & 15, &driven.qps[from], from ^ choice >> 6);
	}
	nic_step(driven.nic, false);
	card_end();
	return 0;
}
