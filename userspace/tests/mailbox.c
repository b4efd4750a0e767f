// SPDX-License-Identifier: GPL-2.0
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "base/loop.h"

#include <cmocka.h>

#define SENDERS 3
#define LETTERS 20000

struct letter {
	struct task task;
	struct sender *sender;
};

struct sender {
	pthread_t thread;
	struct sched *sched;
	u32 received;
	struct letter letters[LETTERS];
};

static void receive(struct task *task)
{
	struct letter *letter = container_of(task, struct letter, task);
	struct sender *sender = letter->sender;

	assert_int_equal(letter - sender->letters, sender->received++);
}

static void *send_all(void *arg)
{
	struct sender *sender = arg;

	for (u32 i = 0; i < LETTERS; i++) {
		sender->letters[i].task.run = receive;
		sender->letters[i].sender = sender;
		sched_post(sender->sched, &sender->letters[i].task);
		if (i % 16 == 0)
			sched_yield();
	}
	return NULL;
}

static void each_threads_tasks_run_once_and_in_order(void **state)
{
	struct sender *senders = xzalloc(SENDERS * sizeof(*senders));
	struct error error;
	struct loop *loop;

	assert_int_equal(loop_create(0, &loop, &error), 0);
	for (u32 i = 0; i < SENDERS; i++) {
		senders[i].sched = loop_sched(loop);
		assert_int_equal(pthread_create(&senders[i].thread, NULL,
						send_all, &senders[i]),
				 0);
	}
	for (u32 i = 0; i < SENDERS; i++) {
		while (senders[i].received < LETTERS)
			loop_turn(loop);
		pthread_join(senders[i].thread, NULL);
	}
	loop_destroy(loop);
	free(senders);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_threads_tasks_run_once_and_in_order),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
