/* SPDX-License-Identifier: GPL-2.0 */
/* A hint to the loop of the calling thread. */
#ifndef BASE_SPIN_H
#define BASE_SPIN_H

/* Other threads have work that needs the CPU: the next waits do not poll. */
void spin_give_way(void);

#endif
