// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>

#include "control/methods.h"
#include "image/defrag.h"

struct defrag_call {
	struct defragment job;
	struct call *call;
};

static bool proceed(struct defragment *job)
{
	return call_proceed(container_of(job, struct defrag_call, job)->call,
			    job->percent);
}

static void finished(struct defragment *job, int err)
{
	struct defrag_call *dc = container_of(job, struct defrag_call, job);
	const struct defrag_tally *tally = &job->tally;
	struct call *call = dc->call;

	json_set_u64(call->result, "data_bytes", tally->blocks * BLOCK_BYTES);
	json_set_u64(call->result, "moved_bytes", tally->moved * BLOCK_BYTES);
	json_set_u64(call->result, "bad_bytes", tally->damaged * BLOCK_BYTES);
	json_set_u64(call->result, "pieces_before", tally->pieces_before);
	json_set_u64(call->result, "pieces_after", tally->pieces_after);
	free(dc);
	call_finish(call, err);
}

static void start(struct call *call, void *context)
{
	struct catalog *catalog = served_catalog(context);
	const struct image_info *info = NULL;
	const char *spec = call_spec(call);
	struct defrag_call *dc;
	const int err =
		spec ? catalog_find(catalog, spec, &info, &call->error) : 0;

	if (err) {
		call_finish(call, err);
		return;
	}
	dc = xzalloc(sizeof(*dc));
	dc->call = call;
	dc->job = (struct defragment){
		.thorough = true,
		.proceed = proceed,
		.done = finished,
		.error = &call->error,
	};
	defragment_start(&dc->job, catalog, info);
}

const struct method defrag_methods[] = {
	{ "urbd.image.Defrag", start, PARAMS({ "spec", PARAM_STRING, false }) },
	{ 0 },
};
