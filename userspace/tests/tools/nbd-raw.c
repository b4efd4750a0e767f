// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: nbd-raw CONNECTIONS STEP...
 *
 * A client of nbd.sock that does just what it is told, right or wrong. Each
 * step runs on every connection in turn. Numbers may be sizes such as 4K.
 *
 *   go=IMAGE                 the whole handshake, for simple replies
 *   read=OFFSET,LENGTH       a request's header; also write=, trim=, zero=
 *   flush, disconnect
 *   command=TYPE,FLAGS,OFFSET,LENGTH
 *   data=LENGTH,BYTE         a write's data, or nonsense
 *   reply                    prints a reply's error number, or "closed"
 *   end                      reads until the server closes, and prints "closed"
 *   half-close               ends the output
 *
 * These run once:
 *
 *   times=N                  repeats the next step
 *   mark=FILE, await=FILE    creates a file, or waits for one
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/text.h"
#include "control/client.h"
#include "control/paths.h"
#include "front/nbd/protocol.h"

#define MAX_NUMBERS 4
#define GREETING_BYTES 18
#define EXPORT_BYTES 10

struct step {
	const char *name;
	const char *text;
	u64 numbers[MAX_NUMBERS];
};

static u8 scratch[MiB];

/* What a closed connection does not take is of no interest. */
static void put(int fd, const void *data, size_t len)
{
	send(fd, data, len, MSG_NOSIGNAL);
}

static bool get(int fd, void *data, size_t len)
{
	return recv(fd, data, len, MSG_WAITALL) == (ssize_t)len;
}

static bool skip(int fd, u64 len)
{
	for (u64 part; len; len -= part) {
		part = MIN(len, sizeof(scratch));
		if (!get(fd, scratch, part))
			return false;
	}
	return true;
}

static void go(int fd, const char *name)
{
	const __be32 flags =
		cpu_to_be32(NBD_FLAG_FIXED_NEWSTYLE | NBD_FLAG_NO_ZEROES);
	const struct nbd_wire_option option = {
		.magic = cpu_to_be64(NBD_OPTION_MAGIC),
		.option = cpu_to_be32(NBD_OPT_EXPORT_NAME),
		.length = cpu_to_be32(strlen(name)),
	};

	skip(fd, GREETING_BYTES);
	put(fd, &flags, sizeof(flags));
	put(fd, &option, sizeof(option));
	put(fd, name, strlen(name));
	if (!skip(fd, EXPORT_BYTES))
		puts("refused");
}

/* The cookie is the length of the data that a successful reply has. */
static void request(int fd, u16 type, u16 flags, const u64 range[2])
{
	const struct nbd_wire_request header = {
		.magic = cpu_to_be32(NBD_REQUEST_MAGIC),
		.flags = cpu_to_be16(flags),
		.type = cpu_to_be16(type),
		.cookie = cpu_to_be64(type == NBD_CMD_READ ? range[1] : 0),
		.offset = cpu_to_be64(range[0]),
		.length = cpu_to_be32(range[1]),
	};

	put(fd, &header, sizeof(header));
}

static void data(int fd, u64 len, u8 byte)
{
	memset(scratch, byte, MIN(len, sizeof(scratch)));
	for (u64 part; len; len -= part) {
		part = MIN(len, sizeof(scratch));
		put(fd, scratch, part);
	}
}

static void reply(int fd)
{
	struct nbd_wire_simple_reply header;

	if (!get(fd, &header, sizeof(header)) ||
	    (!header.error && !skip(fd, be64_to_cpu(header.cookie))))
		puts("closed");
	else if (be32_to_cpu(header.magic) != NBD_SIMPLE_REPLY_MAGIC)
		errx(1, "a reply has the wrong magic");
	else
		printf("%u\n", be32_to_cpu(header.error));
}

static void end(int fd)
{
	skip(fd, UINT64_MAX);
	puts("closed");
}

static bool is(const struct step *step, const char *name)
{
	return !strcmp(step->name, name);
}

static bool run_request(int fd, const struct step *step)
{
	static const char *const names[] = {
		[NBD_CMD_READ] = "read",       [NBD_CMD_WRITE] = "write",
		[NBD_CMD_DISC] = "disconnect", [NBD_CMD_FLUSH] = "flush",
		[NBD_CMD_TRIM] = "trim",       [NBD_CMD_WRITE_ZEROES] = "zero",
	};

	for (u32 type = 0; type < ARRAY_SIZE(names); type++) {
		if (names[type] && is(step, names[type])) {
			request(fd, type, 0, step->numbers);
			return true;
		}
	}
	return false;
}

static void run(int fd, const struct step *step)
{
	const u64 *numbers = step->numbers;

	if (is(step, "go"))
		go(fd, step->text);
	else if (is(step, "command"))
		request(fd, numbers[0], numbers[1], numbers + 2);
	else if (is(step, "data"))
		data(fd, numbers[0], numbers[1]);
	else if (is(step, "reply"))
		reply(fd);
	else if (is(step, "end"))
		end(fd);
	else if (is(step, "half-close"))
		shutdown(fd, SHUT_WR);
	else if (!run_request(fd, step))
		errx(2, "unknown step '%s'", step->name);
}

static bool run_once(const struct step *step)
{
	if (is(step, "mark"))
		close(creat(step->text, 0644));
	while (is(step, "await") && access(step->text, F_OK))
		usleep(10000);
	return is(step, "mark") || is(step, "await") || is(step, "times");
}

static struct step parse_step(char *text)
{
	struct step step = { .name = strsep(&text, "=") };
	struct error error;

	step.text = text ?: "";
	if (is(&step, "go") || is(&step, "mark") || is(&step, "await"))
		return step;
	for (u32 i = 0; text && i < MAX_NUMBERS; i++)
		if (parse_size(strsep(&text, ","), 1, &step.numbers[i], &error))
			errx(2, "%s", error.text);
	return step;
}

int main(int argc, char **argv)
{
	struct error error;
	u64 count, times = 1;
	int *fds;

	if (argc < 2 || parse_number(argv[1], &count, &error))
		errx(2, "usage: nbd-raw CONNECTIONS STEP...");
	setlinebuf(stdout);
	fds = xreallocarray(NULL, count, sizeof(*fds));
	for (u64 i = 0; i < count; i++) {
		fds[i] = client_connect(NBD_SOCKET, &error);
		if (fds[i] < 0)
			errx(1, "%s", error.text);
	}
	for (int arg = 2; arg < argc; arg++) {
		const struct step step = parse_step(argv[arg]);

		if (!run_once(&step))
			for (u64 i = 0; i < times * count; i++)
				run(fds[i % count], &step);
		times = is(&step, "times") ? step.numbers[0] : 1;
	}
	free(fds);
	return 0;
}
