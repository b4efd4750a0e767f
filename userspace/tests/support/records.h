/* SPDX-License-Identifier: GPL-2.0 */
/* Filling a stand's catalog with numbered records of a block each. */
#ifndef TESTS_SUPPORT_RECORDS_H
#define TESTS_SUPPORT_RECORDS_H

#include "tests/support/stand.h"

#define RECORDS_PER_MIB 256

/* These give the commit's result. The values do not compress. */
int put_records(struct stand *stand, u64 first, u64 count, bool grows);
int delete_records(struct stand *stand, u64 count);

/* UINT64_MAX if they cannot be read. */
u64 count_records(struct stand *stand);

#endif
