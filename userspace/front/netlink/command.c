// SPDX-License-Identifier: GPL-2.0
#include <poll.h>

#include "front/netlink/command.h"

static void answered(struct loop_op *op, int result)
{
	struct module_command *command =
		container_of(op, struct module_command, op);

	result = module_wait(&command->module, command->error);
	netlink_close(&command->module);
	command->done(command, result);
}

int module_command_start(struct module_command *command, struct loop *loop,
			 struct nl_msg *message)
{
	const int err = netlink_send(&command->module, message, command->error);

	if (err) {
		netlink_close(&command->module);
		return err;
	}
	command->op.done = answered;
	io_uring_prep_poll_add(loop_sqe(loop, &command->op),
			       netlink_fd(&command->module), POLLIN);
	return 0;
}
