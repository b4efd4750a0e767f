// SPDX-License-Identifier: GPL-2.0
/*
 * replay-writes LOG TARGET FIRST
 *
 * Applies a dm-log-writes log to TARGET, from entry FIRST up to the next flush
 * or FUA write, which leaves what a power cut just after it must preserve.
 * Prints the entry to go on from, and the last mark ("-" if none) made before
 * any later write reached the disk. Prints nothing at the end of the log.
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/endian.h"

/* The format of drivers/md/dm-log-writes.c, which exports no header. */
#define LOG_MAGIC 0x6a736677736872ULL
#define LOG_VERSION 1

enum {
	ENTRY_FLUSH = 1 << 0,
	ENTRY_FUA = 1 << 1,
	ENTRY_DISCARD = 1 << 2,
	ENTRY_MARK = 1 << 3,
};

struct log_header {
	__le64 magic;
	__le64 version;
	__le64 entries;
	__le32 sector_size;
};

/* Takes one sector. A write's data follows in the next ones. */
struct log_entry {
	__le64 sector;
	__le64 sectors;
	__le64 flags;
	__le64 mark_len;
	char mark[];
};

struct log {
	const char *next, *end;
	u64 entries;
	u32 sector_size;
};

static const void *take(struct log *log, u64 sectors)
{
	const char *const start = log->next;

	if (sectors > (u64)(log->end - start) / log->sector_size)
		errx(1, "the log is cut short");
	log->next += sectors * log->sector_size;
	return start;
}

static struct log open_log(const char *path)
{
	const int fd = open(path, O_RDONLY);
	const off_t size = fd < 0 ? 0 : lseek(fd, 0, SEEK_END);
	const struct log_header *header;
	struct log log;

	header = fd < 0 ? MAP_FAILED :
			  mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
	if (header == MAP_FAILED)
		err(1, "%s", path);
	close(fd);
	if (le64_to_cpu(header->magic) != LOG_MAGIC ||
	    le64_to_cpu(header->version) != LOG_VERSION)
		errx(1, "%s is not a log of dm-log-writes", path);

	log.next = (const char *)header;
	log.end = log.next + size;
	log.entries = le64_to_cpu(header->entries);
	log.sector_size = le32_to_cpu(header->sector_size);
	take(&log, 1);
	return log;
}

/* @data is NULL for a discard. */
static void apply(int target, const void *data, off_t offset, off_t len)
{
	const int punch = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE;

	if (len && (data ? pwrite(target, data, len, offset) != len :
			   fallocate(target, punch, offset, len)))
		err(1, "cannot write the target");
}

static void replay(struct log *log, int target, u64 first)
{
	const char *mark = "-";
	bool flushed = false;
	int mark_len = 1;
	u64 index;

	for (index = 0; index < log->entries; index++) {
		const struct log_entry *entry = take(log, 1);
		const u64 flags = le64_to_cpu(entry->flags);
		const u64 sectors = le64_to_cpu(entry->sectors);
		const void *data =
			flags & ENTRY_DISCARD ? NULL : take(log, sectors);

		if (flags & ENTRY_MARK) {
			mark = entry->mark;
			mark_len = (int)le64_to_cpu(entry->mark_len);
		} else if (flushed) {
			break;
		} else if (index >= first) {
			apply(target, data,
			      le64_to_cpu(entry->sector) * log->sector_size,
			      sectors * log->sector_size);
			flushed = flags & (ENTRY_FLUSH | ENTRY_FUA);
		}
	}
	if (index > first)
		printf("%llu %.*s\n", index, mark_len, mark);
}

int main(int argc, char **argv)
{
	struct log log;
	int target;

	if (argc != 4)
		errx(2, "usage: replay-writes LOG TARGET FIRST");
	log = open_log(argv[1]);
	target = open(argv[2], O_WRONLY);
	if (target < 0)
		err(1, "%s", argv[2]);
	replay(&log, target, strtoull(argv[3], NULL, 10));
	return close(target) ? 1 : 0;
}
