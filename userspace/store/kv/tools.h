/* SPDX-License-Identifier: GPL-2.0 */
/* What RocksDB's own tools need beside a copy of the database's files. */
#ifndef STORE_KV_TOOLS_H
#define STORE_KV_TOOLS_H

#include <stdio.h>

#define TOOLS_OPTIONS_FILE "OPTIONS-000001"

/* Errors are left in @file. */
void tools_write_options(FILE *file);

#endif
