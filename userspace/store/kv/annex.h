/* SPDX-License-Identifier: GPL-2.0 */
/* The changes that an operator may make to RocksDB's options. */
#ifndef STORE_KV_ANNEX_H
#define STORE_KV_ANNEX_H

#include "base/report.h"

/*
 * Checks @text, which is NAME=VALUE pairs between commas or semicolons. Unless
 * @out is NULL, gives them as an option string of RocksDB's, to free().
 */
int annex_parse(const char *text, char **out, struct error *error);

#endif
