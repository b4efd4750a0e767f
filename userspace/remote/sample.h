/* SPDX-License-Identifier: GPL-2.0 */
/* Recognising a source that has no name of its own, on its remote's thread. */
#ifndef REMOTE_SAMPLE_H
#define REMOTE_SAMPLE_H

#include "remote/remote.h"

/*
 * Sets the identity from the size, @stamp and stretches from all over the
 * source, which it reads with the back end's transfer().
 */
int remote_identify(struct remote *remote, u64 stamp, struct error *error);

#endif
