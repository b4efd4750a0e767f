/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What travels on control.sock: JSON objects that each end in a zero byte, as
 * in Varlink.
 *
 *   call:     {"method": NAME, "parameters": {...}, "more": true}
 *   progress: {"parameters": {...}, "continues": true}, only after "more"
 *   reply:    {"parameters": {...}}
 *   refusal:  {"error": "urbd.Refused",
 *              "parameters": {"errno": 2, "message": TEXT}}
 *
 * A call may also have "ceph": {...}, which is described in control/cluster.h.
 */
#ifndef CONTROL_MESSAGE_H
#define CONTROL_MESSAGE_H

#include "base/json.h"
#include "base/report.h"

#define CALL_MAX_BYTES (64 * KiB)

/* Parses one message, without its zero byte. Gives a reference, or NULL. */
json_object *message_parse(const char *text, size_t len);
/* The text to send, which @message owns. @len includes the zero byte. */
const char *message_text(json_object *message, size_t *len);

#endif
