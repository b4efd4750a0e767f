// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "control/methods.h"
#include "image/scrub.h"

/* Further ranges are counted but not listed. */
#define MAX_LISTED 10000

struct scrub_call {
	struct scrub scrub;
	struct call *call;
	struct served *served;
	struct store_stats before;
	json_object *faults; /* the call's result owns it */
	json_object *last; /* the latest of them */
	u64 bad_bytes;
	u64 unlisted;
};

static bool extend(json_object *range, const struct scrub_fault *fault)
{
	const u64 length = json_get_u64(range, "length");

	if (!range || !fault->length ||
	    strcmp(json_get_string(range, "image"), fault->spec) != 0 ||
	    json_get_u64(range, "offset") + length != fault->offset)
		return false;
	json_set_u64(range, "length", length + fault->length);
	return true;
}

static const char *kind_of(const struct scrub_fault *fault)
{
	if (fault->lacks_store)
		return fault->store_path ? "missing_store" : "lost_store";
	return fault->length ? "data" : "index";
}

static void found(struct scrub *scrub, const struct scrub_fault *fault)
{
	struct scrub_call *sc = container_of(scrub, struct scrub_call, scrub);

	sc->bad_bytes += fault->length;
	if (extend(sc->last, fault))
		return;
	if (json_object_array_length(sc->faults) == MAX_LISTED) {
		sc->unlisted++;
		return;
	}
	if (fault->lacks_store)
		report(REPORT_ERROR,
		       "scrub: image '%s' has objects on %s, which is not there",
		       fault->spec, fault->store_path ?: "a former store");
	else
		report(REPORT_ERROR,
		       "scrub: image '%s' is damaged at offset %llu",
		       fault->spec, fault->offset);
	sc->last = json_object_new_object();
	json_set_string(sc->last, "image", fault->spec);
	json_set_string(sc->last, "kind", kind_of(fault));
	json_set_string(sc->last, "store", fault->store_path);
	json_set_u64(sc->last, "offset", fault->offset);
	json_set_u64(sc->last, "length", fault->length);
	json_object_array_add(sc->faults, sc->last);
}

static bool proceed(struct scrub *scrub)
{
	return call_proceed(container_of(scrub, struct scrub_call, scrub)->call,
			    scrub->percent);
}

static void finished(struct scrub *scrub, int err)
{
	struct scrub_call *sc = container_of(scrub, struct scrub_call, scrub);
	struct call *call = sc->call;

	if (err) {
		fail(&call->error, err, "the scrub was interrupted");
	} else if (!sc->last && !json_get(call->params, "spec")) {
		sc->served->cleared_bad_reads = sc->before.bad_reads;
		sc->served->cleared_retries = sc->before.read_retries;
	}
	json_set_u64(call->result, "images", scrub->images);
	json_set_u64(call->result, "checked_bytes", scrub->bytes);
	json_set_u64(call->result, "bad_bytes", sc->bad_bytes);
	json_set_u64(call->result, "unlisted_errors", sc->unlisted);
	free(sc);
	call_finish(call, err);
}

static void begin(struct call *call, struct served *served)
{
	struct scrub_call *sc = xzalloc(sizeof(*sc));
	int err;

	sc->scrub.rate = served->settings->scrub_rate;
	sc->scrub.fault = found;
	sc->scrub.proceed = proceed;
	sc->scrub.done = finished;
	sc->call = call;
	sc->served = served;
	sc->faults = json_object_new_array();
	json_set(call->result, "errors", sc->faults);
	array_stats(served->array, &sc->before);
	err = scrub_start(&sc->scrub, served->catalog,
			  json_get_string(call->params, "spec"), &call->error);
	if (err) {
		free(sc);
		call_finish(call, err);
	}
}

static void start(struct call *call, void *context)
{
	call_refreshed(call, context, begin);
}

const struct method scrub_methods[] = {
	{ "urbd.image.Scrub", start, PARAMS({ "spec", PARAM_STRING, false }) },
	{ 0 },
};
