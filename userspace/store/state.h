/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The store's own records in RocksDB: the checkpoint (key "c"), the dropped
 * layers that still hold blocks (key "d" and a __be64; no value) and the
 * statistics (key "s"). Any thread
 * may call, and what reads blocks.
 */
#ifndef STORE_STATE_H
#define STORE_STATE_H

#include "store/kv/kv.h"
#include "store/lifetime.h"

/* The saved index holds all log blocks before @seq; replay starts there. */
struct log_position {
	u64 epoch;
	u64 seq;
};

/* How RocksDB must be opened for a store. */
struct kv_config state_kv_config(u64 memory, bool single_threaded);

int state_read_position(struct kv *kv, struct log_position *position);
void state_put_position(struct kv_batch *batch, struct log_position position);

int state_read_lifetime(struct kv *kv, struct lifetime *lifetime);
/* Adds to the saved figures without reading them. */
void state_add_lifetime(struct kv_batch *batch, struct lifetime more);

int state_scan_dropped(struct kv *kv, int (*visit)(void *arg, u64 layer),
		       void *arg);
void state_put_dropped(struct kv_batch *batch, u64 layer);
void state_delete_dropped(struct kv_batch *batch, u64 layer);

#endif
