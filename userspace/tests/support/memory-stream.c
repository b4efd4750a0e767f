// SPDX-License-Identifier: GPL-2.0
#include "tests/support/memory-stream.h"
#include "base/slice.h"

static s64 memory_read(struct stream_source *source, void *buf, size_t len,
		       struct error *error)
{
	struct memory_source *memory =
		container_of(source, struct memory_source, source);

	len = MIN(len, memory->rest.len);
	slice_take(&memory->rest, buf, len);
	return (s64)len;
}

struct memory_source memory_source(const void *bytes, size_t len)
{
	return (struct memory_source){ { "it", memory_read }, { bytes, len } };
}

static int memory_write(struct stream_sink *sink, const void *buf, size_t len,
			struct error *error)
{
	struct memory_sink *memory =
		container_of(sink, struct memory_sink, sink);

	if (memory->len + len > memory->room) {
		memory->room = 2 * (memory->len + len);
		memory->bytes = xreallocarray(memory->bytes, memory->room, 1);
	}
	memcpy(memory->bytes + memory->len, buf, len);
	memory->len += len;
	return 0;
}

struct memory_sink memory_sink(void)
{
	return (struct memory_sink){ .sink.write = memory_write };
}
