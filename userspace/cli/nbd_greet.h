/* SPDX-License-Identifier: GPL-2.0 */
/* Opening an image on nbd.sock: the client's side of the handshake. */
#ifndef CLI_NBD_GREET_H
#define CLI_NBD_GREET_H

#include "base/report.h"

/* What the daemon says of the image. */
struct nbd_offer {
	u64 size;
	bool read_only;
};

/* Gives a socket that is ready for requests, or a negative errno. */
int nbd_greet(const char *spec, struct nbd_offer *offer, struct error *error);
/* The handshake alone, on the caller's socket. Gives 0 or a negative errno. */
int nbd_shake_hands(int fd, const char *spec, struct nbd_offer *offer,
		    struct error *error);

#endif
