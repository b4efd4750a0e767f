/* SPDX-License-Identifier: GPL-2.0 */
/* Keeps suspend from waiting for a daemon that it has frozen. */
#ifndef URBD_POWER_H
#define URBD_POWER_H

void urbd_power_init(void);
void urbd_power_exit(void);

#endif
