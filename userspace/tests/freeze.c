// SPDX-License-Identifier: GPL-2.0
/* The process that keeps filesystems frozen, on a mock of one. */
#include <poll.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

static int mock_ioctl(unsigned long request);
static int patience_ms;

#define ioctl(fd, request, arg) mock_ioctl(request)
#define poll(fds, count, timeout) \
	((void)(timeout), poll(fds, count, patience_ms))
#include "cli/freeze.c" /* NOLINT(bugprone-suspicious-include) */

#include <cmocka.h>

static atomic_bool *frozen;

static int mock_ioctl(unsigned long request)
{
	const bool wanted = request == FIFREEZE;

	errno = wanted ? EBUSY : EINVAL;
	return atomic_exchange(frozen, wanted) == wanted ? -1 : 0;
}

static bool begin(struct freeze *freeze, int patience)
{
	struct mounted mounted = { .dev = 1, .fd = STDIN_FILENO };
	struct survey survey = { .items = &mounted, .count = 1 };
	struct error error;

	*freeze = (struct freeze){ 0 };
	patience_ms = patience;
	return !keep_in_turn(freeze, &survey, &error);
}

static void a_freeze_lasts_until_its_end(void **state)
{
	struct freeze freeze;

	assert_true(begin(&freeze, -1));
	assert_true(*frozen);
	assert_true(freeze_end(&freeze));
	assert_false(*frozen);
}

/* The second would otherwise find it frozen, and lose that with the first. */
static void
an_early_thaw_is_reported_and_the_next_keeper_waits_for_it(void **state)
{
	struct freeze first, second;

	assert_true(begin(&first, 200));
	assert_true(begin(&second, -1));
	assert_false(freeze_end(&first));
	assert_true(*frozen);
	assert_true(freeze_end(&second));
	assert_false(*frozen);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_freeze_lasts_until_its_end),
		cmocka_unit_test(
			an_early_thaw_is_reported_and_the_next_keeper_waits_for_it),
	};
	char run_dir[] = "/var/tmp/urbd-freeze.XXXXXX", *locks;
	int failures;

	frozen = mmap(NULL, sizeof(*frozen), PROT_READ | PROT_WRITE,
		      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (frozen == MAP_FAILED || !mkdtemp(run_dir))
		return 1;
	setenv("URBD_RUN_DIR", run_dir, true);
	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	failures = cmocka_run_group_tests(tests, NULL, NULL);
	locks = format_text("%s/%s", run_dir, FREEZE_LOCKS);
	unlink(locks);
	free(locks);
	rmdir(run_dir);
	return failures;
}
