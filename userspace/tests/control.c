// SPDX-License-Identifier: GPL-2.0
/* The server of control.sock, against clients that do not behave. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/text.h"
#include "control/client.h"
#include "control/paths.h"
#include "control/server.h"

#include <cmocka.h>

#define ECHO(n) "{\"method\":\"Echo\",\"parameters\":{\"n\":" #n "}}"
#define ECHOED(n) "{\"parameters\":{\"n\":" #n "}}"

#define MAX_CLIENTS 8

static struct loop *loop;
static struct server *server;
static struct call *held;
static struct error error;
static char run_dir[32];

static void echo(struct call *call, void *context)
{
	json_set_u64(call->result, "n", json_get_u64(call->params, "n"));
	call_finish(call, 0);
}

static void hold(struct call *call, void *context)
{
	held = call;
}

static const struct method methods[] = {
	{ "Echo", echo,
	  PARAMS({ "n", PARAM_U64, true }, { "s", PARAM_STRING, false }) },
	{ "Hold", hold, NULL },
	{ 0 },
};

static void ignore(struct timer *timer)
{
}

static void run_a_moment(void)
{
	struct timer timer = { .fire = ignore };

	sched_timer(loop_sched(loop), &timer, MSEC);
	while (timer_is_set(&timer))
		loop_turn(loop);
}

static void start_with(u64 patience)
{
	static const struct service services[] = { { methods, NULL }, { 0 } };

	held = NULL;
	snprintf(run_dir, sizeof(run_dir), "/tmp/urbd-control.XXXXXX");
	assert_non_null(mkdtemp(run_dir));
	setenv("URBD_RUN_DIR", run_dir, true);
	assert_int_equal(loop_create(0, &loop, &error), 0);
	assert_int_equal(server_start(loop, run_dir, services, &server, &error),
			 0);
	server_set_limits(server, MAX_CLIENTS, patience);
}

static void start(void)
{
	start_with(3600 * SEC);
}

static void stop(void)
{
	while (!server_stop(server))
		loop_turn(loop);
	loop_destroy(loop);
	assert_int_equal(rmdir(run_dir), 0);
}

static int dial(void)
{
	const int fd = client_connect(CONTROL_SOCKET, &error);

	assert_true(fd >= 0);
	return fd;
}

static void say(int fd, const char *text)
{
	assert_int_equal(write(fd, text, strlen(text) + 1), strlen(text) + 1);
}

/* The next message, or "" once the server has closed. */
static const char *hear(int fd)
{
	static char text[1024];
	size_t len = 0;

	while (!len || text[len - 1]) {
		const ssize_t got = recv(fd, text + len, 1, MSG_DONTWAIT);

		if (got < 0 && errno == EAGAIN)
			run_a_moment();
		else if (got <= 0)
			return "";
		else
			len++;
	}
	return text;
}

static void calls_may_come_in_pieces_or_all_at_once(void **state)
{
	static const char calls[] = ECHO(1) "\0" ECHO(2) "\0" ECHO(3);
	int fd;

	start();
	fd = dial();
	assert_int_equal(write(fd, calls, 9), 9);
	run_a_moment();
	assert_int_equal(write(fd, calls + 9, sizeof(calls) - 9),
			 sizeof(calls) - 9);
	shutdown(fd, SHUT_WR);
	assert_string_equal(hear(fd), ECHOED(1));
	assert_string_equal(hear(fd), ECHOED(2));
	assert_string_equal(hear(fd), ECHOED(3));
	assert_string_equal(hear(fd), "");
	close(fd);
	stop();
}

static void a_bad_call_is_refused_with_the_reason(void **state)
{
	static const char *const cases[][2] = {
		{ "", "must be a JSON object" },
		{ "[1]", "must be a JSON object" },
		{ "{\"method\":7}", "names a method" },
		{ "{\"method\":\"Nope\"}", "no method 'Nope'" },
		{ "{\"method\":\"Echo\"}", "needs the parameter 'n'" },
		{ "{\"method\":\"Echo\",\"parameters\":3}",
		  "must be an object" },
		{ ECHO(-1), "must be a whole number" },
		{ ECHO(1.5), "must be a whole number" },
		{ "{\"method\":\"Echo\",\"parameters\":{\"x\":1}}",
		  "no parameter 'x'" },
		{ "{\"method\":\"Echo\",\"parameters\":{\"s\":\"a\\u0000b\"}}",
		  "must be a string" },
	};
	int fd;

	start();
	fd = dial();
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		say(fd, cases[i][0]);
		if (!strstr(hear(fd), cases[i][1]))
			fail_msg("no '%s' for %s", cases[i][1], cases[i][0]);
	}
	say(fd, ECHO(4));
	assert_string_equal(hear(fd), ECHOED(4));
	close(fd);
	stop();
}

static void a_call_past_the_size_limit_ends_its_connection(void **state)
{
	char *text = format_text("%*s", (int)CALL_MAX_BYTES, ECHO(1));
	int fd;

	start();
	fd = dial();
	say(fd, text + 1);
	assert_string_equal(hear(fd), ECHOED(1));
	say(fd, text);
	assert_string_equal(hear(fd), "");
	close(fd);
	free(text);
	stop();
}

static void crowd_in(int fds[MAX_CLIENTS])
{
	for (size_t i = 0; i < MAX_CLIENTS; i++) {
		fds[i] = dial();
		say(fds[i], ECHO(1));
		assert_string_equal(hear(fds[i]), ECHOED(1));
	}
}

static void clients_past_the_limit_wait_their_turn(void **state)
{
	int fds[MAX_CLIENTS], late;
	char byte;

	start();
	crowd_in(fds);
	late = dial();
	say(late, ECHO(2));
	run_a_moment();
	assert_int_equal(recv(late, &byte, 1, MSG_DONTWAIT), -1);
	close(fds[0]);
	assert_string_equal(hear(late), ECHOED(2));
	stop();
	for (size_t i = 1; i < ARRAY_SIZE(fds); i++)
		close(fds[i]);
	close(late);
}

static void nobody_waits_for_ever_behind_clients_that_stay(void **state)
{
	int fds[MAX_CLIENTS];

	start_with(MSEC);
	crowd_in(fds);
	for (u32 i = 0; i < 3; i++) {
		const int late = dial();

		say(late, ECHO(2));
		assert_non_null(strstr(hear(late), "limit of 8 connections"));
		assert_string_equal(hear(late), "");
		close(late);
	}
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
		shutdown(fds[i], SHUT_WR);
		assert_string_equal(hear(fds[i]), "");
		close(fds[i]);
	}
	crowd_in(fds);
	stop();
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		close(fds[i]);
}

static void long_work_streams_progress_and_sees_its_client_go(void **state)
{
	int fd;

	start();
	fd = dial();
	say(fd, "{\"method\":\"Hold\",\"more\":true}");
	while (!held)
		run_a_moment();
	call_progress(held, json_object_new_object());
	assert_string_equal(hear(fd), "{\"parameters\":{},\"continues\":true}");
	assert_false(call_abandoned(held));
	close(fd);
	assert_true(call_abandoned(held));
	call_finish(held, -ECANCELED);
	stop();
}

static void stopping_answers_running_calls_and_waits_for_no_reader(void **state)
{
	int deaf, patient;

	start();
	deaf = dial();
	while (send(deaf, ECHO(1), sizeof(ECHO(1)), MSG_DONTWAIT) > 0)
		continue;
	for (int i = 0; i < 50; i++)
		run_a_moment();
	patient = dial();
	say(patient, "{\"method\":\"Hold\"}");
	while (!held)
		run_a_moment();
	assert_false(server_stop(server));
	call_finish(held, 0);
	assert_string_equal(hear(patient), "{\"parameters\":{}}");
	stop();
	close(deaf);
	close(patient);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(calls_may_come_in_pieces_or_all_at_once),
		cmocka_unit_test(a_bad_call_is_refused_with_the_reason),
		cmocka_unit_test(
			a_call_past_the_size_limit_ends_its_connection),
		cmocka_unit_test(clients_past_the_limit_wait_their_turn),
		cmocka_unit_test(
			nobody_waits_for_ever_behind_clients_that_stay),
		cmocka_unit_test(
			long_work_streams_progress_and_sees_its_client_go),
		cmocka_unit_test(
			stopping_answers_running_calls_and_waits_for_no_reader),
	};

	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
