/* SPDX-License-Identifier: GPL-2.0 */
/* Keeping the process's memory in RAM, and giving back what it has freed. */
#ifndef BASE_RESIDENT_H
#define BASE_RESIDENT_H

/* Locks pages as they are first used, if any number of them may be. */
void resident_lock(void);

/* Returns the heap's free pages to the system. Slow; any thread may call. */
void resident_trim(void);

#endif
