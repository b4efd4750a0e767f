/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Where a write's blocks go. While there are empty segments, a batch fills them
 * in order, which costs the fewest device writes. Once only gaps are left, each
 * small write is a device write wherever it goes. It then takes a gap among its
 * neighbours in the image, so that a sequential read still finds them together.
 * In a nearly full store it prefers such a gap to an empty segment.
 */
#ifndef STORE_HOME_H
#define STORE_HOME_H

#include "store/request.h"

/*
 * Brings the neighbours' addresses into the cache, if they are wanted and it
 * has room. Gives false if the request must wait for that.
 */
bool home_prepare(struct request *request);

/* Takes from 1 to @most adjacent blocks, for the request's from @block on. */
struct run home_take(const struct request *request, u64 block, u64 most);

#endif
