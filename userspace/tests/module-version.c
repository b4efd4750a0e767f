// SPDX-License-Identifier: GPL-2.0
/* The programs' side of a mismatch of versions, on a mock of the module. */
#include <setjmp.h>
#include <stdarg.h>

#define netlink_open mock_open
#define netlink_close mock_close
#include "control/module.c" /* NOLINT(bugprone-suspicious-include) */

#include <cmocka.h>

static u32 loaded_version;
static int open_sockets;

int mock_open(struct netlink *netlink, const char *family, struct error *error)
{
	netlink->version = loaded_version;
	open_sockets++;
	return 0;
}

void mock_close(struct netlink *netlink)
{
	open_sockets--;
}

static void another_version_is_refused_with_both_numbers(void **state)
{
	char *numbers = format_text(
		"speaks protocol version 77, and %s version %u",
		program_invocation_short_name, URBD_PROTOCOL_VERSION);
	struct netlink module;
	struct error error;

	loaded_version = 77;
	assert_int_equal(module_open(&module, &error), -EPROTONOSUPPORT);
	assert_non_null(strstr(error.text, numbers));
	assert_int_equal(open_sockets, 0);
	free(numbers);

	loaded_version = URBD_PROTOCOL_VERSION;
	assert_int_equal(module_open(&module, &error), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(another_version_is_refused_with_both_numbers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
