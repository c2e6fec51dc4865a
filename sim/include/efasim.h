/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * What a test or benchmark can ask of the simulated cards in its own process.
 *
 * efasim's preload supplies these functions. They are weak, so a program links
 * without it, and finds them NULL when it runs outside efasim.
 */
#ifndef EFASIM_H
#define EFASIM_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define EFASIM_API __attribute__((weak, visibility("default")))

/*
 * From now on the cards move only in efasim_step(). A context that is opened
 * while they are stopped gets no progress hooks, so its post and poll calls
 * are the provider's alone.
 */
EFASIM_API void efasim_stop(void);
EFASIM_API void efasim_start(void);

/*
 * Runs the cards until nothing is left that they can do at once. Retries and
 * delays still take their time.
 */
EFASIM_API void efasim_step(void);

/*
 * Like efasim_step(), from a caller that calls it after every single doorbell
 * store. The card can then hold each doorbell to the batch limit.
 */
EFASIM_API void efasim_step_doorbell(void);

/*
 * A counter that --stats prints, summed over the host's cards; -1 if unknown.
 */
EFASIM_API int64_t efasim_counter(const char *name);

/*
 * Replaces the faults of this process with @spec, as --fault takes it. Times
 * and command counts start now. Returns 0 or EINVAL.
 */
EFASIM_API int efasim_fault(const char *spec);

enum efasim_tap_kind {
	EFASIM_TAP_SEND, /* a whole send descriptor, as the card fetches it */
	EFASIM_TAP_RECV, /* a receive descriptor, as the card uses it */
	EFASIM_TAP_COMPLETION, /* an entry that the card is about to write */
};

/* Runs inside the card: it may change @bytes, but must call no verb. */
typedef void efasim_tap_fn(void *arg, enum efasim_tap_kind kind,
			   uint32_t qp_num, void *bytes, size_t length);

/* Shows @fn everything that passes through the rings; NULL ends that. */
EFASIM_API void efasim_tap(efasim_tap_fn *fn, void *arg);

#ifdef __cplusplus
}
#endif

#endif
