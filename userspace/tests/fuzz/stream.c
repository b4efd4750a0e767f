// SPDX-License-Identifier: GPL-2.0
/*
 * The input is a byte of choices, then either a stream without its banner or
 * edits (a place and a byte each) to a valid stream. Whatever is accepted must
 * be in range and survive being written again; a diff must also merge.
 */
#include <stdlib.h>
#include <string.h>

#include "stream/merge.h"
#include "stream/parser.h"
#include "stream/writer.h"
#include "tests/support/memory-stream.h"

enum choice {
	CHOICE_IMAGE = 1,
	CHOICE_VERSION2 = 2,
	CHOICE_EDITS = 4,
	CHOICE_CUT = 8,
};

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

static struct error error;

static void add(struct memory_sink *memory, const void *bytes, size_t len)
{
	if (len)
		memory->sink.write(&memory->sink, bytes, len, NULL);
}

static void write_sample_diff(struct writer *writer,
			      const struct diff_header *header)
{
	write_diff(writer, header);
	write_extent(writer, 1, 3, "abc");
	write_extent(writer, 8, 20, NULL);
	write_diff_end(writer);
}

static void write_sample(struct memory_sink *memory, u8 choices)
{
	static const char metadata[] = "M\12\0\0\0\0\0\0\0\1\0\0\0k\1\0\0\0v";
	const size_t banner = strlen(BANNER_IMAGE);
	struct memory_sink plain = memory_sink();
	struct writer writer = { .sink = &plain.sink,
				 .error = &error,
				 .version2 = choices & CHOICE_VERSION2 };

	if (choices & CHOICE_IMAGE) {
		write_image(&writer,
			    &(struct image_header){ 22, 1, MiB, 1, 2 });
		write_sample_diff(&writer,
				  &(struct diff_header){ "", "a", true, 40 });
	}
	write_sample_diff(&writer,
			  &(struct diff_header){ "a", "b", false, 30 });
	add(memory, plain.bytes, banner);
	if (choices & CHOICE_IMAGE)
		add(memory, metadata, sizeof(metadata) - 1);
	add(memory, plain.bytes + banner, plain.len - banner);
	free(plain.bytes);
}

static struct memory_sink make_stream(u8 choices, const u8 *data, size_t size)
{
	const char *banner = choices & CHOICE_IMAGE    ? BANNER_IMAGE :
			     choices & CHOICE_VERSION2 ? BANNER_DIFF_V2 :
							 BANNER_DIFF_V1;
	struct memory_sink memory = memory_sink();

	if (!(choices & CHOICE_EDITS)) {
		add(&memory, banner, strlen(banner));
		add(&memory, data, size);
		return memory;
	}
	write_sample(&memory, choices);
	for (size_t i = 0, place = 0; i + 1 < size; i += 2) {
		place = (place + data[i]) % memory.len;
		memory.bytes[place] = data[i + 1];
	}
	if (choices & CHOICE_CUT)
		memory.len -= size % memory.len;
	return memory;
}

static void check_metadata(void *arg, struct slice key, struct slice value)
{
	assert(key.len + value.len <= STREAM_METADATA_MAX);
}

static int copy_extent(struct parser *parser, struct writer *writer,
		       struct stream_extent extent)
{
	u8 data[256];
	int err = 0;

	assert(extent.length && extent.offset < parser->diff.size &&
	       extent.length <= parser->diff.size - extent.offset);
	if (extent.zeros)
		return write_extent(writer, extent.offset, extent.length, NULL);
	for (u64 at = 0; at < extent.length && !err; at += sizeof(data)) {
		const u64 len = MIN(extent.length - at, sizeof(data));

		err = parse_data(parser, data, len) ?:
			      write_extent(writer, extent.offset + at, len,
					   data);
	}
	return err;
}

static int copy_diff(struct parser *parser, struct writer *writer)
{
	struct stream_extent extent;
	int err = parse_diff(parser) ?: write_diff(writer, &parser->diff);

	while (!err && (err = parse_extent(parser, &extent)) > 0)
		err = copy_extent(parser, writer, extent);
	return err ?: write_diff_end(writer);
}

static int copy(const struct memory_sink *from, struct memory_sink *to,
		bool image, struct diff_header *last)
{
	struct memory_source memory = memory_source(from->bytes, from->len);
	struct parser parser = { .source = &memory.source, .error = &error };
	struct writer writer = { .sink = &to->sink };
	struct image_header header = { .diffs = 1 };
	int err = 0;

	if (image)
		err = parse_image(&parser, &header, check_metadata, NULL) ?:
			      write_image(&writer, &header);
	for (u64 i = 0; i < header.diffs && !err; i++)
		err = copy_diff(&parser, &writer);
	*last = parser.diff;
	return err ?: parse_end(&parser);
}

static void check_merge(const struct memory_sink *first,
			const struct diff_header *last)
{
	struct memory_sink next = memory_sink(), merged = memory_sink();
	struct memory_sink again = memory_sink();
	struct diff_header header = { .size = 35 };
	struct memory_source one, two;
	int err;

	memcpy(header.from, last->to, sizeof(header.from));
	write_sample_diff(&(struct writer){ .sink = &next.sink }, &header);
	one = memory_source(first->bytes, first->len);
	two = memory_source(next.bytes, next.len);
	err = merge_diffs(&one.source, &two.source, &merged.sink, &error);
	if (err ? err != -EOPNOTSUPP : copy(&merged, &again, false, &header))
		abort();
	free(again.bytes);
	free(merged.bytes);
	free(next.bytes);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct memory_sink stream, once = memory_sink(), twice = memory_sink();
	struct diff_header last;
	bool image;
	int err;

	if (!size)
		return 0;
	image = data[0] & CHOICE_IMAGE;
	stream = make_stream(data[0], data + 1, size - 1);
	*error.text = '\0';
	err = copy(&stream, &once, image, &last);
	assert(!err || ((err == -EBADMSG || err == -EINVAL) && *error.text));
	if (!err &&
	    (copy(&once, &twice, image, &last) || once.len != twice.len ||
	     memcmp(once.bytes, twice.bytes, once.len) != 0))
		abort();
	if (!err && !image)
		check_merge(&stream, &last);
	free(twice.bytes);
	free(once.bytes);
	free(stream.bytes);
	return 0;
}
