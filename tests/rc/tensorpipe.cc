// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * usage: tensorpipe PORT [SERVER]
 *
 * Checked messages through TensorPipe's ibv transport, which the server echoes.
 */
#include <cstdio>
#include <future>
#include <vector>

#include <tensorpipe/tensorpipe.h>

namespace tp = tensorpipe;
using Bytes = std::vector<uint8_t>;

/* Starts an operation, and waits for its callback. */
template <typename Start> static void await(Start start)
{
	std::promise<std::string> outcome;

	start([&](const tp::Error &error) {
		outcome.set_value(error ? error.what() : "");
	});
	std::string problem = outcome.get_future().get();

	if (!problem.empty())
		throw std::runtime_error(problem);
}

static void send(tp::Pipe &pipe, Bytes &bytes)
{
	tp::Message message;

	message.tensors.push_back({ tp::CpuBuffer{ bytes.data() }, bytes.size(),
				    tp::Device(tp::kCpuDeviceType, 0) });
	await([&](auto done) { pipe.write(message, done); });
}

static Bytes receive(tp::Pipe &pipe)
{
	tp::Allocation allocation;
	Bytes bytes;

	await([&](auto done) {
		pipe.readDescriptor([&, done](const tp::Error &error,
					      tp::Descriptor what) {
			bytes.resize(error ? 0 : what.tensors[0].length);
			done(error);
		});
	});
	allocation.tensors.push_back({ tp::CpuBuffer{ bytes.data() } });
	await([&](auto done) { pipe.read(allocation, done); });
	return bytes;
}

int main(int argc, char **argv)
{
	std::string url = std::string("ibv://127.0.0.1:") + argv[1];
	std::shared_ptr<tp::Listener> listener;
	std::shared_ptr<tp::Pipe> pipe;
	tp::Context context;
	bool is_client = argc > 2;
	int checked = 0;

	context.registerTransport(0, "ibv", tp::transport::ibv::create());
	context.registerChannel(0, "basic", tp::channel::basic::create());
	if (is_client) {
		pipe = context.connect(url);
	} else {
		listener = context.listen({ url });
		await([&](auto done) {
			listener->accept([&, done](const tp::Error &error,
						   auto accepted) {
				pipe = accepted;
				done(error);
			});
		});
	}
	for (size_t size = 1; size < 20000000;
	     size += size / 2 + 1, checked++) {
		Bytes bytes(size);

		for (size_t i = 0; i < size; i++)
			bytes[i] = (i + size) % 251;
		if (is_client)
			send(*pipe, bytes);
		if (receive(*pipe) != bytes)
			throw std::runtime_error("wrong bytes");
		if (!is_client)
			send(*pipe, bytes);
	}
	printf("checked %d messages\n", checked);
	/* The server stays until the client has all, and hangs up. */
	try {
		if (!is_client)
			receive(*pipe);
	} catch (const std::runtime_error &) {
	}
	context.join();
}
