// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "base/base.h"
#include "base/report.h"

static void *checked(void *memory)
{
	if (!memory) {
		report(REPORT_ERROR, "out of memory");
		abort();
	}
	return memory;
}

void *xzalloc(size_t bytes)
{
	return checked(calloc(1, MAX(bytes, 1)));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
	return checked(reallocarray(old, MAX(count, 1), size));
}

char *xstrdup(const char *text)
{
	return checked(strdup(text));
}

void *xalloc_aligned(size_t alignment, size_t bytes)
{
	return checked(aligned_alloc(alignment, bytes));
}

void *xalloc_blocks(size_t count)
{
	return xalloc_aligned(BLOCK_BYTES, count * BLOCK_BYTES);
}

char *copy_or_null(const char *text)
{
	return text ? xstrdup(text) : NULL;
}
