/* SPDX-License-Identifier: GPL-2.0 */
/* Opening an image through nbd.sock with libnbd. */
#ifndef CLI_NBD_CLIENT_H
#define CLI_NBD_CLIENT_H

#include "base/report.h"
#include "remote/lazy_libnbd.h"

/* Release *@out with nbd_close(). */
int nbd_client_open(const char *spec, struct nbd_handle **out,
		    struct error *error);

/* Describes the failure of this thread's last libnbd call, and returns it. */
int nbd_client_failure(struct error *error);
/* Describes @err, the result of a request, and returns it. */
int nbd_client_explain(int err, struct error *error);

#endif
