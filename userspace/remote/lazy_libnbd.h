/* SPDX-License-Identifier: GPL-2.0 */
/* libnbd, loaded when first called. */
#ifndef REMOTE_LAZY_LIBNBD_H
#define REMOTE_LAZY_LIBNBD_H

#include <libnbd.h>

#include "base/lazy.h"

#define LIBNBD "libnbd.so.0"

#define nbd_add_meta_context LAZY(LIBNBD, nbd_add_meta_context)
#define nbd_aio_block_status LAZY(LIBNBD, nbd_aio_block_status)
#define nbd_aio_command_completed LAZY(LIBNBD, nbd_aio_command_completed)
#define nbd_aio_connect_uri LAZY(LIBNBD, nbd_aio_connect_uri)
#define nbd_aio_is_connecting LAZY(LIBNBD, nbd_aio_is_connecting)
#define nbd_aio_pread LAZY(LIBNBD, nbd_aio_pread)
#define nbd_can_meta_context LAZY(LIBNBD, nbd_can_meta_context)
#define nbd_close LAZY(LIBNBD, nbd_close)
#define nbd_create LAZY(LIBNBD, nbd_create)
#define nbd_get_errno LAZY(LIBNBD, nbd_get_errno)
#define nbd_get_error LAZY(LIBNBD, nbd_get_error)
#define nbd_get_size LAZY(LIBNBD, nbd_get_size)
#define nbd_poll LAZY(LIBNBD, nbd_poll)
#define nbd_set_request_block_size LAZY(LIBNBD, nbd_set_request_block_size)
#define nbd_set_uri_allow_local_file LAZY(LIBNBD, nbd_set_uri_allow_local_file)

#endif
