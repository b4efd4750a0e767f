// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <string.h>

#include "front/nbd/handshake.h"

#define HANDSHAKE_FLAGS_KNOWN (NBD_FLAG_FIXED_NEWSTYLE | NBD_FLAG_NO_ZEROES)
#define EXPORT_NAME_PADDING 124

#define ALLOCATION_CONTEXT "base:allocation"
#define BITMAP_CONTEXT "qemu:dirty-bitmap:"

/* Reading past the end gives zeros and sets @overrun. */
struct reader {
	const u8 *at;
	size_t left;
	bool overrun;
};

static struct slice take(struct reader *reader, size_t len)
{
	const struct slice bytes = { reader->at,
				     len <= reader->left ? len : 0 };

	reader->overrun |= len > reader->left;
	reader->at += bytes.len;
	reader->left -= bytes.len;
	return bytes;
}

static u64 take_number(struct reader *reader, size_t width)
{
	const struct slice bytes = take(reader, width);
	u64 value = 0;

	for (size_t i = 0; i < bytes.len; i++)
		value = value << 8 | ((const u8 *)bytes.data)[i];
	return value;
}

static struct slice take_string(struct reader *reader)
{
	return take(reader, take_number(reader, sizeof(u32)));
}

static bool taken_exactly(const struct reader *reader)
{
	return !reader->overrun && !reader->left;
}

static void put(struct handshake *handshake, const void *data, size_t len)
{
	assert(len <= sizeof(handshake->out) - handshake->out_len);
	memcpy(handshake->out + handshake->out_len, data, len);
	handshake->out_len += len;
}

static void put_number(struct handshake *handshake, u64 value, size_t width)
{
	const __be64 bytes = cpu_to_be64(value);

	put(handshake, (const u8 *)&bytes + sizeof(bytes) - width, width);
}

/* Starts a reply. The caller puts its @len bytes. */
static void put_reply(struct handshake *handshake, u32 type, size_t len)
{
	const struct nbd_wire_option_reply reply = {
		.magic = cpu_to_be64(NBD_OPTION_REPLY_MAGIC),
		.option = cpu_to_be32(handshake->option),
		.type = cpu_to_be32(type),
		.length = cpu_to_be32(len),
	};

	put(handshake, &reply, sizeof(reply));
}

static void refuse(struct handshake *handshake, u32 type, const char *reason)
{
	put_reply(handshake, type, strlen(reason));
	put(handshake, reason, strlen(reason));
}

static void refuse_malformed(struct handshake *handshake)
{
	refuse(handshake, NBD_REP_ERR_INVALID,
	       "the option's data does not match its length");
}

u16 nbd_export_flags(const struct nbd_export *export,
		     const struct nbd_session *session)
{
	const u16 writing = NBD_FLAG_SEND_FUA | NBD_FLAG_SEND_TRIM |
			    NBD_FLAG_SEND_WRITE_ZEROES |
			    NBD_FLAG_SEND_FAST_ZERO;

	return NBD_FLAG_HAS_FLAGS | NBD_FLAG_SEND_FLUSH |
	       (export->read_only ? NBD_FLAG_READ_ONLY : writing) |
	       (export->multi_conn ? NBD_FLAG_CAN_MULTI_CONN : 0) |
	       (session->structured ? NBD_FLAG_SEND_DF : 0);
}

static int copy_name(struct slice text, char name[NBD_MAX_NAME + 1],
		     struct error *error)
{
	if (text.len > NBD_MAX_NAME)
		return fail(error, -EINVAL, "the export name is too long");
	if (memchr(text.data, 0, text.len))
		return fail(error, -EINVAL, "the export name has a zero byte");
	memcpy(name, text.data, text.len);
	name[text.len] = 0;
	return 0;
}

static void drop_contexts(struct handshake *handshake)
{
	handshake->session.contexts = 0;
	handshake->bitmaps.count = 0;
}

static int find_export(struct handshake *handshake, struct slice text,
		       bool chosen, struct nbd_export *export,
		       struct error *error)
{
	char name[NBD_MAX_NAME + 1];
	int err;

	if (!text.len)
		return fail(
			error, -ENOENT,
			"there is no default export: name an image, as in nbd+unix:///IMAGE?socket=...");
	err = copy_name(text, name, error);
	if (err)
		return err;
	err = handshake->ops->find(handshake->arg, name, chosen, export, error);
	handshake->postponed = err == -EINPROGRESS;
	if (err || !chosen)
		return err;
	if (strcmp(name, handshake->contexts_export) != 0)
		drop_contexts(handshake);
	handshake->state = HANDSHAKE_DONE;
	return 0;
}

static void put_export(struct handshake *handshake,
		       const struct nbd_export *export)
{
	put_number(handshake, export->size, sizeof(u64));
	put_number(handshake, nbd_export_flags(export, &handshake->session),
		   sizeof(u16));
}

/* The oldest way to choose an export, which has no way to refuse. */
static void handle_export_name(struct handshake *handshake, struct reader *data)
{
	static const u8 padding[EXPORT_NAME_PADDING];
	struct nbd_export export = { 0 };
	struct error error;

	if (find_export(handshake, take(data, data->left), true, &export,
			&error)) {
		if (!handshake->postponed)
			handshake->state = HANDSHAKE_ENDED;
		return;
	}
	put_export(handshake, &export);
	if (!(handshake->client_flags & NBD_FLAG_NO_ZEROES))
		put(handshake, padding, sizeof(padding));
}

static void handle_abort(struct handshake *handshake, struct reader *data)
{
	put_reply(handshake, NBD_REP_ACK, 0);
	handshake->state = HANDSHAKE_ENDED;
}

static int list_export(void *arg, const char *name)
{
	struct handshake *handshake = arg;
	const size_t len = strlen(name);
	const size_t with_ack =
		2 * sizeof(struct nbd_wire_option_reply) + sizeof(u32) + len;

	assert(len <= NBD_MAX_NAME);
	if (with_ack > sizeof(handshake->out) - handshake->out_len)
		return -ENOBUFS;
	put_reply(handshake, NBD_REP_SERVER, sizeof(u32) + len);
	put_number(handshake, len, sizeof(u32));
	put(handshake, name, len);
	memcpy(handshake->listed, name, len + 1);
	return 0;
}

/* Lists as many exports as the output holds. */
static void list_exports(struct handshake *handshake)
{
	char after[sizeof(handshake->listed)];

	memcpy(after, handshake->listed, sizeof(after));
	if (handshake->ops->list(handshake->arg, after[0] ? after : NULL,
				 list_export, handshake))
		return;
	put_reply(handshake, NBD_REP_ACK, 0);
	handshake->state = HANDSHAKE_OPTIONS;
}

static void handle_list(struct handshake *handshake, struct reader *data)
{
	if (!taken_exactly(data)) {
		refuse_malformed(handshake);
		return;
	}
	handshake->listed[0] = 0;
	handshake->state = HANDSHAKE_LISTING;
}

static void put_info(struct handshake *handshake,
		     const struct nbd_export *export)
{
	put_reply(handshake, NBD_REP_INFO, 2 * sizeof(u16) + sizeof(u64));
	put_number(handshake, NBD_INFO_EXPORT, sizeof(u16));
	put_export(handshake, export);

	put_reply(handshake, NBD_REP_INFO, sizeof(u16) + 3 * sizeof(u32));
	put_number(handshake, NBD_INFO_BLOCK_SIZE, sizeof(u16));
	put_number(handshake, 1, sizeof(u32));
	put_number(handshake, BLOCK_BYTES, sizeof(u32));
	put_number(handshake, NBD_MAX_PAYLOAD, sizeof(u32));

	put_reply(handshake, NBD_REP_ACK, 0);
}

/* Every client gets all that there is to tell, whatever it asks for. */
static void handle_info(struct handshake *handshake, struct reader *data)
{
	const struct slice name = take_string(data);
	struct nbd_export export = { 0 };
	struct error error;

	take(data, take_number(data, sizeof(u16)) * sizeof(u16));
	if (!taken_exactly(data))
		refuse_malformed(handshake);
	else if (!find_export(handshake, name, handshake->option == NBD_OPT_GO,
			      &export, &error))
		put_info(handshake, &export);
	else if (!handshake->postponed)
		refuse(handshake, NBD_REP_ERR_UNKNOWN, error.text);
}

static void handle_structured(struct handshake *handshake, struct reader *data)
{
	if (!taken_exactly(data)) {
		refuse_malformed(handshake);
		return;
	}
	handshake->session.structured = true;
	put_reply(handshake, NBD_REP_ACK, 0);
}

void nbd_bitmaps_add(struct nbd_bitmaps *bitmaps, const char *name)
{
	for (u32 i = 0; i < bitmaps->count; i++) {
		if (!strcmp(bitmaps->names[i], name))
			return;
	}
	if (bitmaps->count == NBD_MAX_BITMAPS)
		bitmaps->overflow = true;
	else
		snprintf(bitmaps->names[bitmaps->count++],
			 sizeof(*bitmaps->names), "%s", name);
}

/* The contexts that the queries of one option match. */
struct matches {
	bool listing;
	char export[NBD_MAX_NAME + 1];
	int err; /* of the export's name */
	struct error error;
	bool allocation;
	bool newest_bitmaps;
	struct nbd_bitmaps bitmaps;
};

static bool is(struct slice query, const char *text)
{
	return query.len == strlen(text) &&
	       !memcmp(query.data, text, query.len);
}

/* In a listing, a query that ends at a colon stands for all that it begins. */
static void match(struct handshake *handshake, struct slice query,
		  struct matches *matches)
{
	const size_t skip = strlen(BITMAP_CONTEXT);
	char text[NBD_MAX_NAME + 1];
	struct error error;

	matches->allocation |= is(query, ALLOCATION_CONTEXT) ||
			       (matches->listing && is(query, "base:"));
	if (is(query, "qemu:") || is(query, BITMAP_CONTEXT))
		matches->newest_bitmaps = matches->listing;
	else if (!copy_name(query, text, &error) &&
		 !strncmp(text, BITMAP_CONTEXT, skip))
		handshake->ops->find_bitmaps(handshake->arg, matches->export,
					     text + skip, &matches->bitmaps);
}

static void take_queries(struct handshake *handshake, struct reader *data,
			 struct matches *matches)
{
	u64 count;

	matches->err =
		copy_name(take_string(data), matches->export, &matches->error);
	count = take_number(data, sizeof(u32));
	matches->allocation = matches->listing && !count;
	matches->newest_bitmaps = matches->allocation;
	for (; count && !data->overrun; count--)
		match(handshake, take_string(data), matches);
	if (matches->newest_bitmaps)
		handshake->ops->find_bitmaps(handshake->arg, matches->export,
					     NULL, &matches->bitmaps);
}

static void put_context(struct handshake *handshake, u32 id, const char *prefix,
			const char *name)
{
	const bool listing = handshake->option == NBD_OPT_LIST_META_CONTEXT;

	put_reply(handshake, NBD_REP_META_CONTEXT,
		  sizeof(u32) + strlen(prefix) + strlen(name));
	put_number(handshake, listing ? 0 : id, sizeof(u32));
	put(handshake, prefix, strlen(prefix));
	put(handshake, name, strlen(name));
	if (!listing)
		handshake->session.contexts |= 1U << id;
}

static void put_contexts(struct handshake *handshake,
			 const struct matches *matches)
{
	if (matches->allocation)
		put_context(handshake, NBD_CONTEXT_ALLOCATION,
			    ALLOCATION_CONTEXT, "");
	for (u32 i = 0; i < matches->bitmaps.count; i++)
		put_context(handshake, NBD_CONTEXT_BITMAP + i, BITMAP_CONTEXT,
			    matches->bitmaps.names[i]);
	put_reply(handshake, NBD_REP_ACK, 0);
}

static void handle_list_contexts(struct handshake *handshake,
				 struct reader *data)
{
	struct matches matches = { .listing = true };

	take_queries(handshake, data, &matches);
	if (taken_exactly(data))
		put_contexts(handshake, &matches);
	else
		refuse_malformed(handshake);
}

/* A missing export is left to NBD_OPT_GO, whose refusal clients show. */
static void handle_set_contexts(struct handshake *handshake,
				struct reader *data)
{
	struct matches matches = { 0 };

	take_queries(handshake, data, &matches);
	drop_contexts(handshake);
	if (!taken_exactly(data)) {
		refuse_malformed(handshake);
	} else if (!handshake->session.structured) {
		refuse(handshake, NBD_REP_ERR_INVALID,
		       "metadata contexts need structured replies");
	} else if (matches.err) {
		refuse(handshake, NBD_REP_ERR_UNKNOWN, matches.error.text);
	} else if (matches.bitmaps.overflow) {
		refuse(handshake, NBD_REP_ERR_TOO_BIG,
		       "too many dirty bitmaps for one connection");
	} else {
		memcpy(handshake->contexts_export, matches.export,
		       sizeof(matches.export));
		handshake->bitmaps = matches.bitmaps;
		put_contexts(handshake, &matches);
	}
}

static void (*const handlers[])(struct handshake *, struct reader *) = {
	[NBD_OPT_EXPORT_NAME] = handle_export_name,
	[NBD_OPT_ABORT] = handle_abort,
	[NBD_OPT_LIST] = handle_list,
	[NBD_OPT_INFO] = handle_info,
	[NBD_OPT_GO] = handle_info,
	[NBD_OPT_STRUCTURED_REPLY] = handle_structured,
	[NBD_OPT_LIST_META_CONTEXT] = handle_list_contexts,
	[NBD_OPT_SET_META_CONTEXT] = handle_set_contexts,
};

/* Only the fixed newstyle has replies to options. */
static bool can_reply(const struct handshake *handshake)
{
	return handshake->client_flags & NBD_FLAG_FIXED_NEWSTYLE &&
	       handshake->option != NBD_OPT_EXPORT_NAME;
}

static void handle_option(struct handshake *handshake, struct slice bytes)
{
	struct reader data = { .at = bytes.data, .left = bytes.len };
	const u32 option = handshake->option;

	if (option != NBD_OPT_EXPORT_NAME && !can_reply(handshake))
		handshake->state = HANDSHAKE_ENDED;
	else if (option < ARRAY_SIZE(handlers) && handlers[option])
		handlers[option](handshake, &data);
	else
		refuse(handshake, NBD_REP_ERR_UNSUP,
		       "urbd does not support this option");
}

static void read_option(struct handshake *handshake, struct reader *input)
{
	const u64 magic = take_number(input, sizeof(u64));
	const u32 option = take_number(input, sizeof(u32));
	const u32 length = take_number(input, sizeof(u32));
	struct slice data;

	if (input->overrun)
		return;
	handshake->option = option;
	if (magic != NBD_OPTION_MAGIC || length > NBD_MAX_OPTION) {
		if (magic == NBD_OPTION_MAGIC && can_reply(handshake))
			refuse(handshake, NBD_REP_ERR_TOO_BIG,
			       "the option is too long");
		handshake->state = HANDSHAKE_ENDED;
		return;
	}
	data = take(input, length);
	if (!input->overrun)
		handle_option(handshake, data);
}

static void read_flags(struct handshake *handshake, struct reader *input)
{
	handshake->client_flags = take_number(input, sizeof(u32));
	if (handshake->client_flags & ~HANDSHAKE_FLAGS_KNOWN)
		handshake->state = HANDSHAKE_ENDED;
	else if (!input->overrun)
		handshake->state = HANDSHAKE_OPTIONS;
}

void handshake_start(struct handshake *handshake,
		     const struct handshake_ops *ops, void *arg)
{
	*handshake = (struct handshake){ .ops = ops, .arg = arg };
	put_number(handshake, NBD_GREETING_MAGIC, sizeof(u64));
	put_number(handshake, NBD_OPTION_MAGIC, sizeof(u64));
	put_number(handshake, HANDSHAKE_FLAGS_KNOWN, sizeof(u16));
}

size_t handshake_step(struct handshake *handshake, struct slice input)
{
	struct reader reader = { .at = input.data, .left = input.len };

	assert(!handshake->out_len && handshake->state < HANDSHAKE_DONE);
	handshake->postponed = false;
	if (handshake->state == HANDSHAKE_FLAGS)
		read_flags(handshake, &reader);
	else if (handshake->state == HANDSHAKE_OPTIONS)
		read_option(handshake, &reader);
	if (handshake->state == HANDSHAKE_LISTING)
		list_exports(handshake);
	return reader.overrun || handshake->postponed ? 0 :
							input.len - reader.left;
}
