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
#define nbd_aio_get_direction LAZY(LIBNBD, nbd_aio_get_direction)
#define nbd_aio_get_fd LAZY(LIBNBD, nbd_aio_get_fd)
#define nbd_aio_is_connecting LAZY(LIBNBD, nbd_aio_is_connecting)
#define nbd_aio_notify_read LAZY(LIBNBD, nbd_aio_notify_read)
#define nbd_aio_notify_write LAZY(LIBNBD, nbd_aio_notify_write)
#define nbd_aio_pread LAZY(LIBNBD, nbd_aio_pread)
#define nbd_aio_pwrite LAZY(LIBNBD, nbd_aio_pwrite)
#define nbd_aio_zero LAZY(LIBNBD, nbd_aio_zero)
#define nbd_can_meta_context LAZY(LIBNBD, nbd_can_meta_context)
#define nbd_close LAZY(LIBNBD, nbd_close)
#define nbd_connect_socket LAZY(LIBNBD, nbd_connect_socket)
#define nbd_create LAZY(LIBNBD, nbd_create)
#define nbd_flush LAZY(LIBNBD, nbd_flush)
#define nbd_get_errno LAZY(LIBNBD, nbd_get_errno)
#define nbd_get_error LAZY(LIBNBD, nbd_get_error)
#define nbd_get_size LAZY(LIBNBD, nbd_get_size)
#define nbd_get_strict_mode LAZY(LIBNBD, nbd_get_strict_mode)
#define nbd_poll LAZY(LIBNBD, nbd_poll)
#define nbd_pread LAZY(LIBNBD, nbd_pread)
#define nbd_set_export_name LAZY(LIBNBD, nbd_set_export_name)
#define nbd_set_pread_initialize LAZY(LIBNBD, nbd_set_pread_initialize)
#define nbd_set_request_block_size LAZY(LIBNBD, nbd_set_request_block_size)
#define nbd_set_strict_mode LAZY(LIBNBD, nbd_set_strict_mode)
#define nbd_set_uri_allow_local_file LAZY(LIBNBD, nbd_set_uri_allow_local_file)
#define nbd_shutdown LAZY(LIBNBD, nbd_shutdown)

#endif
