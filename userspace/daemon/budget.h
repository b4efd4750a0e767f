/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Keeps the daemon within memory_target. Buffers, allocators and the catalog
 * take what they need, and the stores' caches give way. Only the main thread
 * may call.
 */
#ifndef DAEMON_BUDGET_H
#define DAEMON_BUDGET_H

#include "control/methods.h"

struct budget {
	u64 caches; /* what all the stores have been given */
	bool warned;
};

/* The most that the caches ever get, and what the stores start with. */
u64 budget_most(const struct settings *settings);

/* Cheap, unless the share changes. @budget starts zeroed. */
void budget_review(struct budget *budget, const struct served *served);

#endif
