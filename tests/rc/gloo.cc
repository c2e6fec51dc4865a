// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * usage: gloo RANK RANKS FOLDER
 *
 * Checked allreduces through Gloo's ibverbs transport. The ranks meet in
 * FOLDER.
 */
#include <cstdio>
#include <thread>
#include <vector>

#include <gloo/allreduce_halving_doubling.h>
#include <gloo/allreduce_ring.h>
#include <gloo/allreduce_ring_chunked.h>
#include <gloo/rendezvous/context.h>
#include <gloo/rendezvous/file_store.h>
#include <gloo/transport/ibverbs/device.h>

template <typename Allreduce>
static int check(const std::shared_ptr<gloo::Context> &context, int count)
{
	std::vector<int> numbers(count);
	Allreduce allreduce(context, { numbers.data() }, count);
	int ranks = context->size, rounds = 0;

	for (; rounds < 10; rounds++) {
		for (int i = 0; i < count; i++)
			numbers[i] = i + rounds * context->rank;
		allreduce.run();
		for (int i = 0; i < count; i++)
			if (numbers[i] !=
			    i * ranks + rounds * ranks * (ranks - 1) / 2)
				throw std::runtime_error("a wrong sum");
	}
	/* Gloo does not wait for its last sends, and aborts if they are
	 * pending. */
	std::this_thread::sleep_for(std::chrono::milliseconds(300));
	return rounds;
}

int main(int argc, char **argv)
{
	auto context = std::make_shared<gloo::rendezvous::Context>(
		std::stoi(argv[1]), std::stoi(argv[2]));
	auto device = gloo::transport::ibverbs::CreateDevice({ "", 1, 0 });
	gloo::rendezvous::FileStore store(argv[3]);
	int checked = 0;

	context->connectFullMesh(store, device);
	for (int count : { 4, 1000, 300000 })
		checked +=
			check<gloo::AllreduceRing<int>>(context, count) +
			check<gloo::AllreduceRingChunked<int>>(context, count) +
			check<gloo::AllreduceHalvingDoubling<int>>(context,
								   count);
	printf("checked %d allreduces\n", checked);
}
