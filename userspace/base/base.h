/* SPDX-License-Identifier: GPL-2.0 */
/* Types, units and small helpers that all of user space uses. */
#ifndef BASE_BASE_H
#define BASE_BASE_H

#include <assert.h>
#include <errno.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;
typedef __s64 s64;

#define KiB (1ULL << 10)
#define MiB (1ULL << 20)
#define GiB (1ULL << 30)

#define USEC 1000ULL
#define MSEC (1000 * USEC)
#define SEC (1000 * MSEC)

/* The unit of allocation, checksums and device I/O. */
#define BLOCK_SHIFT 12
#define BLOCK_BYTES (1ULL << BLOCK_SHIFT)

#define ARRAY_SIZE(a) (sizeof(a) / sizeof((a)[0]))
#define DIV_ROUND_UP(n, d) howmany(n, d)
#define ROUND_UP(n, d) (DIV_ROUND_UP(n, d) * (d))
#define ROUND_DOWN(n, d) ((n) / (d) * (d))
#define CLAMP(v, lo, hi) MIN(MAX(v, lo), hi)

#define container_of(ptr, type, member) \
	((type *)((char *)(ptr) - (offsetof(type, member))))

#define __packed __attribute__((packed))
#define __printf(fmt, args) __attribute__((format(printf, fmt, args)))

/* Bytes that someone else owns. */
struct slice {
	const void *data;
	size_t len;
};

#ifndef __cplusplus
#define fallthrough __attribute__((__fallthrough__))

/*
 * Allocations that end the process on failure: that loses nothing, and is
 * simpler to get right than carrying on. Release them with free().
 */
void *xzalloc(size_t bytes);
void *xreallocarray(void *old, size_t count, size_t size);
char *xstrdup(const char *text);
char *copy_or_null(const char *text);
/* Aligned, the second for direct I/O, and not zeroed. */
void *xalloc_aligned(size_t alignment, size_t bytes);
void *xalloc_blocks(size_t count);
#endif

#endif
