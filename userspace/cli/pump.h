/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Moves an image's data over nbd.sock with many requests in flight. A thread of
 * its own tends the socket, so the caller may block on files for any time.
 * One thread calls. After an error, only pump_close() may follow.
 */
#ifndef CLI_PUMP_H
#define CLI_PUMP_H

#include <string.h>

#include "base/report.h"

/* The most data that one request moves. */
#define PUMP_CHUNK MiB

struct pump;

/* Where ranges of an image go. With NULL for @data, the range is zeros. */
struct taker {
	int (*take)(struct taker *taker, u64 offset, u64 length,
		    const void *data);
};

/* @len is not 0. */
static inline bool bytes_are_zero(const u8 *data, size_t len)
{
	return !data[0] && !memcmp(data, data + 1, len - 1);
}

/* A pump with a @taker reads, and one without writes. Both pointers last. */
int pump_open(const char *export, struct taker *taker, struct error *error,
	      struct pump **out);
/* Abandons what is in flight. */
void pump_close(struct pump *pump);

/* Hands the range to the taker, in order, during this call or a later one. */
int pump_read(struct pump *pump, u64 offset, u64 length, bool zeros);

/* Lends a buffer of up to PUMP_CHUNK bytes, for the writes until the next. */
int pump_reserve(struct pump *pump, size_t len, u8 **buffer);
/*
 * @data lies in the buffer, or is NULL for zeros. Writes that overlap take
 * effect in order.
 */
int pump_write(struct pump *pump, u64 offset, u64 length, u8 *data);

/* Waits until everything so far is done. */
int pump_drain(struct pump *pump);

#endif
