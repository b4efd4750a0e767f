// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>

#include "image/features.h"
#include "image/private.h"

static bool same_client(const struct opener *one, const struct opener *other)
{
	return one == other || (one->client && one->client == other->client);
}

bool opener_leaving(struct opener *opener)
{
	return opener->ops && opener->ops->leaving &&
	       opener->ops->leaving(opener);
}

const char *opener_text(const struct opener *opener, struct error *text)
{
	const char *what =
		opener->kind == OPENER_NBD ? "an NBD client" : opener->name;

	if (opener->pid)
		fail(text, 0, "%s (process %d)", what, opener->pid);
	else
		fail(text, 0, "%s", what);
	return text->text;
}

int face_check_unused(const struct face *face, struct error *error)
{
	struct opener *opener;
	struct error text;

	list_for_each_entry(opener, &face->openers, link) {
		if (opener->kind != OPENER_DAEMON && !opener_leaving(opener))
			return fail(error, -EBUSY,
				    "%s '%s%s%s' is in use by %s: %s it first",
				    face->snap ? "snapshot" : "image",
				    face->image->spec, face->snap ? "@" : "",
				    face->info.snap, opener_text(opener, &text),
				    opener->kind == OPENER_DEVICE ?
					    "unmap" :
					    "disconnect");
	}
	return 0;
}

static bool holder_leaving(struct image *image)
{
	struct opener *opener;

	list_for_each_entry(opener, &image->head.openers, link) {
		if (same_client(opener, image->holder) &&
		    !opener_leaving(opener))
			return false;
	}
	return true;
}

static int take(struct opener *opener, struct task *retry, bool patient)
{
	struct image *image = opener->image;

	/* A stage that is being laid finds no holder, and must not get one. */
	if (image->head.paused && !image->holder) {
		list_add_tail(&image->parked, &retry->link);
		return -EAGAIN;
	}
	if (image->stage)
		return -EBUSY;
	if (!(image->head.info.features & FEATURE_EXCLUSIVE_LOCK))
		return 0;
	if (!image->holder)
		image->holder = opener;
	if (same_client(opener, image->holder))
		return 0;
	if (!patient || !holder_leaving(image))
		return -EBUSY;
	list_add_tail(&image->waiters, &retry->link);
	return -EAGAIN;
}

int lock_take(struct opener *opener, struct task *retry)
{
	return take(opener, retry, !opener->asks_ahead);
}

int image_ask_to_write(struct opener *opener, struct task *retry)
{
	const int err = opener->read_only ? 0 : take(opener, retry, true);

	opener->asks_ahead = true;
	return err == -EBUSY ? -EPERM : err;
}

void lock_leave(struct image *image, const struct opener *opener)
{
	if (image->holder != opener)
		return;
	list_for_each_entry(image->holder, &image->head.openers, link) {
		if (same_client(opener, image->holder))
			break;
	}
}

struct lock_request {
	struct task task;
	struct opener *opener;
	struct error *error;
	void (*done)(void *arg, int err);
	void *arg;
	int err;
};

static void answer(struct task *task)
{
	struct lock_request *request =
		container_of(task, struct lock_request, task);

	request->done(request->arg, request->err);
	free(request);
}

static void attempt(struct task *task)
{
	struct lock_request *request =
		container_of(task, struct lock_request, task);
	struct opener *opener = request->opener;
	struct image *image = opener->image;
	struct error text;

	request->err = opener->read_only ? 0 : lock_take(opener, task);
	if (request->err == -EAGAIN)
		return;
	if (request->err && image->stage)
		fail(request->error, request->err,
		     "an import into '%s' is under way: wait for it to end",
		     image->spec);
	else if (request->err)
		fail(request->error, request->err,
		     "%s holds the exclusive lock of '%s': close that first, or open the image read-only",
		     opener_text(image->holder, &text), image->spec);
	task->run = answer;
	sched_defer(image->catalog->sched, task);
}

void image_lock(struct opener *opener, struct error *error,
		void (*done)(void *arg, int err), void *arg)
{
	struct lock_request *request = xzalloc(sizeof(*request));

	request->task.run = attempt;
	request->opener = opener;
	request->error = error;
	request->done = done;
	request->arg = arg;
	attempt(&request->task);
}

void image_for_each_opener(const struct image_info *info,
			   void (*visit)(void *arg, const struct opener *opener,
					 bool holds_lock),
			   void *arg)
{
	const struct image *image = face_of(info)->image;
	struct opener *opener;

	list_for_each_entry(opener, &face_of(info)->openers, link) {
		if (opener->kind != OPENER_DAEMON && !opener_leaving(opener))
			visit(arg, opener,
			      !*info->snap && image->holder &&
				      same_client(opener, image->holder));
	}
}
