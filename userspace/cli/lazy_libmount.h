/* SPDX-License-Identifier: GPL-2.0 */
/* libmount, loaded when first called. It brings in SELinux and PCRE. */
#ifndef CLI_LAZY_LIBMOUNT_H
#define CLI_LAZY_LIBMOUNT_H

#include <libmount.h>

#include "base/lazy.h"

#define LIBMOUNT "libmount.so.1"

#define mnt_free_iter LAZY(LIBMOUNT, mnt_free_iter)
#define mnt_fs_get_devno LAZY(LIBMOUNT, mnt_fs_get_devno)
#define mnt_fs_get_fs_options LAZY(LIBMOUNT, mnt_fs_get_fs_options)
#define mnt_fs_get_id LAZY(LIBMOUNT, mnt_fs_get_id)
#define mnt_fs_get_srcpath LAZY(LIBMOUNT, mnt_fs_get_srcpath)
#define mnt_fs_get_target LAZY(LIBMOUNT, mnt_fs_get_target)
#define mnt_new_iter LAZY(LIBMOUNT, mnt_new_iter)
#define mnt_new_table LAZY(LIBMOUNT, mnt_new_table)
#define mnt_table_next_fs LAZY(LIBMOUNT, mnt_table_next_fs)
#define mnt_table_parse_file LAZY(LIBMOUNT, mnt_table_parse_file)
#define mnt_table_parse_swaps LAZY(LIBMOUNT, mnt_table_parse_swaps)
#define mnt_unref_table LAZY(LIBMOUNT, mnt_unref_table)

#endif
