/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The server's side of the fixed newstyle handshake. It turns bytes into bytes
 * and knows neither sockets nor images.
 */
#ifndef FRONT_NBD_HANDSHAKE_H
#define FRONT_NBD_HANDSHAKE_H

#include "base/report.h"
#include "front/nbd/protocol.h"

#define NBD_MAX_OPTION (16 * KiB)
/* Above the longest image spec. */
#define NBD_MAX_NAME 1024

struct handshake;

struct nbd_export {
	u64 size;
	bool read_only;
	bool multi_conn;
};

#define NBD_MAX_BITMAP_NAME 255

/* The snapshots that dirty bitmaps start from, in the order of their ids. */
struct nbd_bitmaps {
	u32 count;
	bool overflow;
	char names[NBD_MAX_BITMAPS][NBD_MAX_BITMAP_NAME + 1];
};

void nbd_bitmaps_add(struct nbd_bitmaps *bitmaps, const char *name);

struct handshake_ops {
	/*
	 * Describes an export. With @chosen, the client goes on to use it.
	 * After -EINPROGRESS the step uses no input, so that it can be
	 * repeated.
	 */
	int (*find)(void *arg, const char *name, bool chosen,
		    struct nbd_export *export, struct error *error);
	/* As image_for_each_spec(). */
	int (*list)(void *arg, const char *after,
		    int (*visit)(void *handshake, const char *name),
		    struct handshake *handshake);
	/* Adds @snap if it is a bitmap of @export; with NULL, the newest. */
	void (*find_bitmaps)(void *arg, const char *export, const char *snap,
			     struct nbd_bitmaps *bitmaps);
};

enum handshake_state {
	HANDSHAKE_FLAGS,
	HANDSHAKE_OPTIONS,
	HANDSHAKE_LISTING,
	HANDSHAKE_DONE, /* transmission follows the output */
	HANDSHAKE_ENDED, /* close the connection after the output */
};

struct handshake {
	enum handshake_state state;
	struct nbd_session session;
	struct nbd_bitmaps bitmaps; /* of the session */
	/* The caller sends these and zeroes @out_len before the next step. */
	u8 out[4 * KiB];
	u32 out_len;

	/* Private. */
	const struct handshake_ops *ops;
	void *arg;
	u32 client_flags;
	u32 option;
	bool postponed;
	char listed[NBD_MAX_NAME + 1];
	char contexts_export[NBD_MAX_NAME + 1];
};

/* Leaves the greeting as output. */
void handshake_start(struct handshake *handshake,
		     const struct handshake_ops *ops, void *arg);

/*
 * Handles at most one message from the start of @input, and gives its length.
 * With 0 and no output, it needs more input.
 */
size_t handshake_step(struct handshake *handshake, struct slice input);

u16 nbd_export_flags(const struct nbd_export *export,
		     const struct nbd_session *session);

#endif
