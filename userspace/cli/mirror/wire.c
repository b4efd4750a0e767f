// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/clock.h"
#include "cli/fd.h"
#include "cli/mirror/wire.h"
#include "control/message.h"
#include "stream/parser.h"
#include "stream/writer.h"

#define BUFFER_BYTES (128 * KiB)
/* For the last words of a command that has hung up. */
#define LAST_WORDS_MS 1000

struct wire {
	int in, out, noise;
	u32 timeout;
	struct error *error;
	char said[400]; /* the end of the noise */

	XXH3_state_t *hash;
	struct stream_source source;
	struct stream_sink sink;
	struct writer writer;
	struct taker taker;

	size_t read, filled, unsent;
	char input[BUFFER_BYTES], output[BUFFER_BYTES];
};

static void hear_noise(struct wire *wire)
{
	char text[sizeof(wire->said) / 2];
	const ssize_t got = read(wire->noise, text, sizeof(text));
	size_t len = strlen(wire->said);

	if (got <= 0) {
		close(wire->noise);
		wire->noise = -1;
		return;
	}
	if (len + got >= sizeof(wire->said)) {
		const size_t drop = len + got + 1 - sizeof(wire->said);

		len -= drop;
		memmove(wire->said, wire->said + drop, len);
	}
	for (ssize_t i = 0; i < got; i++)
		wire->said[len++] = strchr("\r\n", text[i]) ? ' ' : text[i];
	wire->said[len] = '\0';
}

static int explain(struct wire *wire, int err, const char *what)
{
	int len = (int)strlen(wire->said);

	while (len && wire->said[len - 1] == ' ')
		len--;
	return fail(wire->error, err, "%s%s%.*s", what,
		    len ? "; its command said: " : "", len, wire->said);
}

static int hung_up(struct wire *wire, int err)
{
	struct pollfd noise = { .fd = wire->noise, .events = POLLIN };

	for (u32 i = 0; i < KiB && wire->noise >= 0; i++) {
		if (poll(&noise, 1, LAST_WORDS_MS) <= 0)
			break;
		hear_noise(wire);
	}
	return explain(wire, err, "the other site hung up");
}

/* Noise is no sign of life. */
static int await(struct wire *wire, int fd, short events)
{
	const u64 end = clock_now() + wire->timeout * SEC;
	struct error what;

	for (u64 now = clock_now(); now < end; now = clock_now()) {
		struct pollfd all[] = { { fd, events, 0 },
					{ wire->noise, POLLIN, 0 } };

		poll(all, ARRAY_SIZE(all), (int)DIV_ROUND_UP(end - now, MSEC));
		if (all[0].revents)
			return 0;
		if (all[1].revents)
			hear_noise(wire);
	}
	fail(&what, 0, "the other site has not answered for %u seconds",
	     wire->timeout);
	return explain(wire, -ETIMEDOUT, what.text);
}

static int write_all(struct wire *wire, const char *data, size_t len)
{
	int err = 0;

	while (len && !err) {
		const ssize_t done = write(wire->out, data, len);

		if (done >= 0) {
			data += done;
			len -= done;
		} else if (errno == EAGAIN || errno == EINTR) {
			err = await(wire, wire->out, POLLOUT);
		} else {
			err = hung_up(wire, -EPIPE);
		}
	}
	return err;
}

static int flush(struct wire *wire)
{
	const size_t len = wire->unsent;

	wire->unsent = 0;
	return write_all(wire, wire->output, len);
}

static int put(struct wire *wire, const void *data, size_t len)
{
	const int err = wire->unsent + len > BUFFER_BYTES ? flush(wire) : 0;

	if (err || len >= BUFFER_BYTES)
		return err ?: write_all(wire, data, len);
	memcpy(wire->output + wire->unsent, data, len);
	wire->unsent += len;
	return 0;
}

/* Gives how many bytes, which is not 0. */
static s64 read_some(struct wire *wire, void *data, size_t room)
{
	int err = 0;

	while (!err) {
		const ssize_t got = read(wire->in, data, room);

		if (got > 0)
			return got;
		if (got && (errno == EAGAIN || errno == EINTR))
			err = await(wire, wire->in, POLLIN);
		else
			err = hung_up(wire, -ECONNRESET);
	}
	return err;
}

/* Afterwards the buffer has something to read. */
static int fill(struct wire *wire)
{
	s64 got;

	if (wire->read < wire->filled)
		return 0;
	got = read_some(wire, wire->input, sizeof(wire->input));
	wire->read = 0;
	wire->filled = MAX(got, 0);
	return (int)MIN(got, 0);
}

static int get(struct wire *wire, char *data, size_t len)
{
	while (len) {
		s64 got;

		if (wire->read == wire->filled && len >= BUFFER_BYTES) {
			got = read_some(wire, data, len);
		} else if (!(got = fill(wire))) {
			got = (s64)MIN(len, wire->filled - wire->read);
			memcpy(data, wire->input + wire->read, got);
			wire->read += got;
		}
		if (got < 0)
			return (int)got;
		data += got;
		len -= got;
	}
	return 0;
}

static s64 read_diff(struct stream_source *source, void *buf, size_t len,
		     struct error *error)
{
	struct wire *wire = container_of(source, struct wire, source);
	const int err = get(wire, buf, len);

	if (err)
		return err;
	XXH3_64bits_update(wire->hash, buf, len);
	return (s64)len;
}

static int write_to_diff(struct stream_sink *sink, const void *buf, size_t len,
			 struct error *error)
{
	struct wire *wire = container_of(sink, struct wire, sink);

	XXH3_64bits_update(wire->hash, buf, len);
	return put(wire, buf, len);
}

static int take(struct taker *taker, u64 offset, u64 length, const void *data)
{
	struct wire *wire = container_of(taker, struct wire, taker);
	const bool zeros = !data || bytes_are_zero(data, length);
	const int err = write_extent(&wire->writer, offset, length,
				     zeros ? NULL : data);

	/* Reading much that needs few bytes must not look like silence. */
	return err || !zeros || length < BUFFER_BYTES ? err : flush(wire);
}

struct wire *wire_new(int in, int out, int noise, u32 timeout,
		      struct error *error)
{
	struct wire *wire = xzalloc(sizeof(*wire));

	wire->in = in;
	wire->out = out;
	wire->noise = noise;
	wire->timeout = timeout;
	wire->error = error;
	wire->hash = XXH3_createState();
	wire->source.name = "the other site's data";
	wire->source.read = read_diff;
	wire->sink.write = write_to_diff;
	wire->writer = (struct writer){ .sink = &wire->sink, .error = error };
	wire->taker.take = take;
	fcntl(in, F_SETFL, fcntl(in, F_GETFL) | O_NONBLOCK);
	fcntl(out, F_SETFL, fcntl(out, F_GETFL) | O_NONBLOCK);
	fd_widen_pipe(in);
	fd_widen_pipe(out);
	return wire;
}

void wire_set_timeout(struct wire *wire, u32 timeout)
{
	wire->timeout = timeout;
}

void wire_close(struct wire *wire, bool patient)
{
	struct pollfd end = { .fd = wire->in, .events = POLLIN };

	close(wire->out);
	if (patient)
		poll(&end, 1, LAST_WORDS_MS);
	close(wire->in);
	if (wire->noise >= 0)
		close(wire->noise);
	XXH3_freeState(wire->hash);
	free(wire);
}

int wire_greet(struct wire *wire)
{
	char banner[sizeof(WIRE_BANNER)] = "";
	int err = write_all(wire, WIRE_BANNER, strlen(WIRE_BANNER));

	for (size_t i = 0; !err && WIRE_BANNER[i]; i++) {
		err = get(wire, banner + i, 1);
		if (!err && banner[i] != WIRE_BANNER[i])
			return explain(
				wire, -EPROTO,
				"the other site does not speak as this urbd does: its command must print nothing else, as a login script may, and both need the same version");
	}
	return err;
}

int wire_send(struct wire *wire, json_object *message)
{
	size_t len;
	const char *text = message_text(message, &len);
	const int err = put(wire, text, len) ?: flush(wire);

	json_object_put(message);
	return err;
}

static int malformed(struct wire *wire)
{
	return fail(wire->error, -EBADMSG,
		    "the other site sent a malformed message");
}

int wire_receive(struct wire *wire, json_object **message)
{
	size_t len = 0, room = 0;
	char *text = NULL;
	int err;

	while (!(err = fill(wire))) {
		const char *start = wire->input + wire->read;
		const size_t left = wire->filled - wire->read;
		const size_t part = MIN(strnlen(start, left) + 1, left);

		if (len + part > WIRE_MAX_MESSAGE) {
			err = malformed(wire);
			break;
		}
		if (!text || len + part > room) {
			room = 2 * (len + part);
			text = xreallocarray(text, room, 1);
		}
		memcpy(text + len, start, part);
		wire->read += part;
		len += part;
		if (!text[len - 1])
			break;
	}
	*message = err ? NULL : message_parse(text, len - 1);
	free(text);
	if (err == -ECONNRESET && !len)
		return -ENODATA;
	return err || *message ? err : malformed(wire);
}

int wire_begin_extents(struct wire *wire, u64 size, struct taker **taker)
{
	const struct diff_header header = { .size = size };

	*taker = &wire->taker;
	XXH3_64bits_reset(wire->hash);
	return write_diff(&wire->writer, &header);
}

int wire_end_extents(struct wire *wire)
{
	const int err = write_diff_end(&wire->writer);
	json_object *end;

	if (err)
		return err;
	end = json_object_new_object();
	json_set_u64(end, "checksum", XXH3_64bits_digest(wire->hash));
	return wire_send(wire, end);
}

static int pass_extent(struct parser *parser, struct stream_extent extent,
		       u8 *buffer, struct taker *taker)
{
	const u64 end = extent.offset + extent.length;
	int err = 0;

	if (extent.zeros)
		return taker->take(taker, extent.offset, extent.length, NULL);
	for (u64 at = extent.offset, len; at < end && !err; at += len) {
		len = MIN(end - at, PUMP_CHUNK - at % PUMP_CHUNK);
		err = parse_data(parser, buffer, len) ?:
			      taker->take(taker, at, len, buffer);
	}
	return err;
}

static int check_sum(struct wire *wire)
{
	json_object *end;
	int err = wire_receive(wire, &end);

	if (!err &&
	    json_get_u64(end, "checksum") != XXH3_64bits_digest(wire->hash))
		err = fail(
			wire->error, -EBADMSG,
			"the data was damaged on its way, and is dropped: check the peer's command");
	json_object_put(end);
	return err;
}

int wire_receive_extents(struct wire *wire, u64 size, struct taker *taker)
{
	struct parser parser = { .source = &wire->source,
				 .error = wire->error };
	u8 *buffer = xreallocarray(NULL, PUMP_CHUNK, 1);
	struct stream_extent extent;
	int err;

	XXH3_64bits_reset(wire->hash);
	err = parse_diff(&parser);
	if (!err && parser.diff.size != size)
		err = malformed(wire);
	while (!err && (err = parse_extent(&parser, &extent)) > 0)
		err = pass_extent(&parser, extent, buffer, taker);
	free(buffer);
	return err ?: check_sum(wire);
}
