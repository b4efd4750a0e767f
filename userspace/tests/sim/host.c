// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "array/stores.h"
#include "tests/sim/host.h"

const char *const sim_paths[SIM_STORES] = { "/sim/a", "/sim/b", "/sim/c",
					    "/sim/d" };

struct channel {
	struct sim *sim;
	struct list tasks;
	struct timer delivery;
};

struct sim_berth {
	struct berth berth;
	struct channel out, back;
};

static void deliver(struct timer *timer)
{
	struct channel *channel = container_of(timer, struct channel, delivery);
	struct task *task;

	channel->sim->pending--;
	while ((task = list_pop(&channel->tasks, struct task, link)))
		sched_defer(&channel->sim->sched, task);
}

static void post(struct channel *channel, struct task *task)
{
	struct sim *sim = channel->sim;

	if (list_empty(&channel->tasks)) {
		sim->pending++;
		sched_timer(&sim->sched, &channel->delivery, sim_latency(sim));
	}
	list_add_tail(&channel->tasks, &task->link);
}

static void send_task(struct berth *berth, struct task *task)
{
	post(&container_of(berth, struct sim_berth, berth)->out, task);
}

static void reply_task(struct berth *berth, struct task *task)
{
	post(&container_of(berth, struct sim_berth, berth)->back, task);
}

static void channel_init(struct channel *channel, struct sim *sim)
{
	channel->sim = sim;
	channel->delivery.fire = deliver;
	list_init(&channel->tasks);
}

static struct sim_host *host_of(struct array_host *host)
{
	return container_of(host, struct sim_host, host);
}

static int hire(struct array_host *host, struct berth **out,
		struct error *error)
{
	struct sim_berth *own = xzalloc(sizeof(*own));

	own->berth = (struct berth){ host->sched, send_task, reply_task };
	channel_init(&own->out, host_of(host)->sim);
	channel_init(&own->back, host_of(host)->sim);
	*out = &own->berth;
	return 0;
}

static void dismiss(struct berth *berth)
{
	struct sim_berth *own = container_of(berth, struct sim_berth, berth);

	assert(list_empty(&own->out.tasks) && list_empty(&own->back.tasks));
	free(own);
}

static void turn(struct array_host *host)
{
	const bool alive = sim_step(host_of(host)->sim);

	assert(alive);
}

static int open_dev(struct array_host *host, struct berth *berth,
		    const char *path, struct dev **out, struct error *error)
{
	for (u32 i = 0; i < SIM_STORES; i++) {
		if (!strcmp(path, sim_paths[i]) && host_of(host)->devs[i]) {
			*out = host_of(host)->devs[i];
			return 0;
		}
	}
	return fail(error, -ENOENT, "there is no %s", path);
}

static void close_dev(struct dev *dev)
{
}

void sim_host_init(struct sim_host *host, struct sim *sim, struct dev *dev,
		   u64 memory)
{
	*host = (struct sim_host){
		.host = { .sched = &sim->sched,
			  .config = { .memory = memory,
				      .single_threaded = true },
			  .turn = turn,
			  .hire = hire,
			  .dismiss = dismiss,
			  .open = open_dev,
			  .close = close_dev },
		.sim = sim,
		.devs = { dev },
	};
}

int sim_store_id(struct array *array, u32 index)
{
	for_each_store(id, array_stores(array)) {
		struct store_view view;

		array_view(array, id, &view);
		if (!strcmp(view.path, sim_paths[index]))
			return (int)id;
	}
	return -ENOENT;
}
