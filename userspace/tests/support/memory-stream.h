/* SPDX-License-Identifier: GPL-2.0 */
/* Streams in memory. */
#ifndef TESTS_SUPPORT_MEMORY_STREAM_H
#define TESTS_SUPPORT_MEMORY_STREAM_H

#include "stream/format.h"

struct memory_source {
	struct stream_source source;
	struct slice rest;
};

struct memory_source memory_source(const void *bytes, size_t len);

/* Grows as needed. Release it with free(sink.bytes). */
struct memory_sink {
	struct stream_sink sink;
	u8 *bytes;
	size_t len, room;
};

struct memory_sink memory_sink(void);

#endif
