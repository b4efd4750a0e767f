/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Shares out the blocks of a channel's data area among its devices. The caller
 * does the locking.
 *
 * A device gets no more than it leaves spare, and one that holds nothing always
 * gets a block (R5). So a device that is refused has requests of its own in
 * flight, and never has to wait for another's.
 */
#ifndef URBD_AREA_H
#define URBD_AREA_H

#include <linux/types.h>

struct urbd_area {
	unsigned long *used; /* a bitmap */
	u32 blocks;
	u32 free;
};

int urbd_area_init(struct urbd_area *area, u32 blocks);
void urbd_area_destroy(struct urbd_area *area);

/*
 * Takes @wanted adjacent blocks, starting at *@first, for a device that has
 * @held already. Returns their number: @wanted or 0, or if @held is 0, from 1
 * to @wanted.
 */
u32 urbd_area_take(struct urbd_area *area, u32 held, u32 wanted, u32 *first);
void urbd_area_give(struct urbd_area *area, u32 first, u32 count);

#endif
