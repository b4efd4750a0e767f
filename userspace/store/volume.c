// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "store/request.h"

#define FIRST_REACH 2
#define REACH_GROWTH 8

static void set_layers(u64 **to, const u64 *layers, size_t count)
{
	*to = xreallocarray(*to, count, sizeof(*layers));
	memcpy(*to, layers, count * sizeof(*layers));
}

static void set_view(struct view *view, const u64 *layers, size_t count)
{
	view->version++;
	view->nr_layers = count;
	set_layers(&view->layers, layers, count);
}

/* Shows the top @reach layers, or all if there are not many more. */
static void set_reach(struct volume *volume, size_t reach)
{
	const bool whole = 2 * reach >= volume->depth;

	volume->view.id = ++volume->store->last_view;
	set_view(&volume->view, volume->stack, whole ? volume->depth : reach);
	if (whole) {
		free(volume->stack);
		volume->stack = NULL;
	}
}

static void set_stack(struct volume *volume, const u64 *layers, size_t count,
		      size_t reach)
{
	volume->depth = count;
	set_layers(&volume->stack, layers, count);
	set_reach(volume, reach);
}

void volume_deepen(struct volume *volume, bool wholly)
{
	set_reach(volume, wholly ? volume->depth :
				   volume->view.nr_layers * REACH_GROWTH);
}

struct volume *volume_open(struct store *store, u32 order, const u64 *layers,
			   size_t count)
{
	struct volume *volume = xzalloc(sizeof(*volume));

	volume->store = store;
	volume->view.order = order;
	list_init(&volume->locks);
	list_add_tail(&store->volumes, &volume->link);
	set_stack(volume, layers, count, FIRST_REACH);
	return volume;
}

/* Whether @layers is the view's stack with one more layer on top. */
static bool is_push(const struct view *view, const u64 *layers, size_t count)
{
	return count == view->nr_layers + 1 &&
	       !memcmp(layers + 1, view->layers,
		       view->nr_layers * sizeof(*layers));
}

/*
 * Whether @layers is the view's stack with some left out, as after a merge, and
 * the top layer cannot have gained blocks.
 */
static bool is_deep_merge(const struct view *view, const u64 *layers,
			  size_t count)
{
	size_t matched = 0;

	for (size_t i = 0; i < view->nr_layers && matched < count; i++) {
		if (view->layers[i] == layers[matched])
			matched++;
		else if (i < 2)
			return false;
	}
	return count > 1 && matched == count;
}

void volume_restack(struct volume *volume, const u64 *layers, size_t count)
{
	struct view *view = &volume->view;

	if (volume->stack) {
		set_stack(volume, layers, count, view->nr_layers);
		return;
	}
	if (!is_push(view, layers, count) &&
	    !is_deep_merge(view, layers, count))
		view->id = ++volume->store->last_view;
	set_view(view, layers, count);
}

void volume_close(struct volume *volume)
{
	assert(list_empty(&volume->locks));
	list_del(&volume->link);
	free(volume->view.layers);
	free(volume->stack);
	free(volume);
}
