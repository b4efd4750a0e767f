// SPDX-License-Identifier: GPL-2.0
/*
 * Any options get whole, well-formed replies. The input is the client's flags
 * in one byte, then options: a byte for the number, one for the length, data.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "front/nbd/handshake.h"

#define EXPORTS 300
/* In an option's number: the rest of the input goes as it is. */
#define RAW 0x80

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

static int find(void *arg, const char *name, bool chosen,
		struct nbd_export *export, struct error *error)
{
	bool *open = arg;

	assert(!*open && *name && strlen(name) <= NBD_MAX_NAME);
	if (name[0] & 1)
		return fail(error, -ENOENT, "no image '%s'", name);
	*export = (struct nbd_export){ .size = GiB, .read_only = name[0] & 2 };
	*open = chosen;
	return 0;
}

static int list(void *arg, const char *after,
		int (*visit)(void *handshake, const char *name),
		struct handshake *handshake)
{
	long next = after ? strtol(after, NULL, 10) + 1 : 0;
	char name[32];
	int err = 0;

	while (next < EXPORTS && !err) {
		snprintf(name, sizeof(name), "%ld", next++);
		err = visit(handshake, name);
	}
	return err;
}

/* Any name will do, and the newest are as long as names can be. */
static void find_bitmaps(void *arg, const char *export, const char *snap,
			 struct nbd_bitmaps *bitmaps)
{
	char name[NBD_MAX_BITMAP_NAME + 1];

	if (snap)
		nbd_bitmaps_add(bitmaps, snap);
	for (int i = 0; !snap && i < NBD_MAX_BITMAPS; i++) {
		snprintf(name, sizeof(name), "%0*d", NBD_MAX_BITMAP_NAME, i);
		nbd_bitmaps_add(bitmaps, name);
	}
}

static void check_replies(const struct handshake *handshake)
{
	for (size_t at = 0; at < handshake->out_len;) {
		const struct nbd_wire_option_reply *reply =
			(const void *)(handshake->out + at);

		if (handshake->option == NBD_OPT_EXPORT_NAME)
			return;
		assert(be64_to_cpu(reply->magic) == NBD_OPTION_REPLY_MAGIC);
		at += sizeof(*reply) + be32_to_cpu(reply->length);
		assert(at <= handshake->out_len);
	}
}

static void put_options(FILE *stream, const u8 *data, size_t size)
{
	while (size >= 2 && !(data[0] & RAW)) {
		const size_t len = MIN(data[1], size - 2);
		const struct nbd_wire_option option = {
			.magic = cpu_to_be64(NBD_OPTION_MAGIC),
			.option = cpu_to_be32(data[0] % 16),
			.length = cpu_to_be32(len),
		};

		fwrite(&option, sizeof(option), 1, stream);
		fwrite(data + 2, 1, len, stream);
		data += 2 + len;
		size -= 2 + len;
	}
	if (size)
		fwrite(data + 1, 1, size - 1, stream);
}

static void run(struct slice input)
{
	static const struct handshake_ops ops = {
		.find = find, .list = list, .find_bitmaps = find_bitmaps
	};
	struct handshake handshake;
	bool open = false;
	size_t used;

	handshake_start(&handshake, &ops, &open);
	do {
		handshake.out_len = 0;
		used = handshake_step(&handshake, input);
		assert(used <= input.len);
		input.data = (const u8 *)input.data + used;
		input.len -= used;
		check_replies(&handshake);
	} while (handshake.state < HANDSHAKE_DONE &&
		 (used || handshake.out_len));
	assert(open == (handshake.state == HANDSHAKE_DONE));
	assert(handshake.session.structured || !handshake.session.contexts);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	const __be32 flags = cpu_to_be32(size ? data[0] % 5 : 0);
	char *bytes;
	size_t len;
	FILE *stream = open_memstream(&bytes, &len);

	fwrite(&flags, sizeof(flags), 1, stream);
	if (size)
		put_options(stream, data + 1, size - 1);
	fclose(stream);
	/* Exactly as long as it is, for ASan to see any read beyond. */
	bytes = xreallocarray(bytes, len, 1);
	run((struct slice){ bytes, len });
	free(bytes);
	return 0;
}
