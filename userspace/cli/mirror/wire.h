/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What travels through a peer's command. Each end starts with WIRE_BANNER. Then
 * the caller sends orders and the other answers each, all as JSON objects that
 * end in a zero byte. So no name is ever a word of a shell.
 *
 * Extents follow the answer to SITE_RECEIVE, and come after that to SITE_SEND:
 * a diff in rbd's format, then an object with its XXH3-64 as "checksum".
 *
 * One thread calls, and after an error only wire_close() and wire_receive().
 */
#ifndef CLI_MIRROR_WIRE_H
#define CLI_MIRROR_WIRE_H

#include "base/json.h"
#include "cli/pump.h"

#define WIRE_BANNER "urbd mirror v1\n"
#define WIRE_MAX_MESSAGE (64 * MiB)

struct wire;

/*
 * Takes over the descriptors. @noise is the other's standard error, which is
 * quoted when it hangs up, or -1. It may be silent for @timeout seconds.
 */
struct wire *wire_new(int in, int out, int noise, u32 timeout,
		      struct error *error);
void wire_set_timeout(struct wire *wire, u32 timeout);
/* With @patient, it first waits for the other to hang up. */
void wire_close(struct wire *wire, bool patient);

int wire_greet(struct wire *wire);
/* Takes over @message. */
int wire_send(struct wire *wire, json_object *message);
/* Gives a reference. Gives -ENODATA if the other hung up between messages. */
int wire_receive(struct wire *wire, json_object **message);

/* The wire owns *@taker, which sends what it is given. */
int wire_begin_extents(struct wire *wire, u64 size, struct taker **taker);
int wire_end_extents(struct wire *wire);
/* What @taker got is to be trusted only if this succeeds. */
int wire_receive_extents(struct wire *wire, u64 size, struct taker *taker);

#endif
