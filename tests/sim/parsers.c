// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The parsers of --fault, --model and --set. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "nic/fault.h"
#include "sim/unit.h"

static struct nic_error err;

static struct nic_faults faults_of(const char *spec)
{
	struct nic_faults faults;

	nic_faults_init(&faults);
	if (nic_faults_parse(&faults, spec, &err))
		fail_msg("'%s' was refused: %s", spec, err.text);
	return faults;
}

static bool same_faults(struct nic_faults a, struct nic_faults b)
{
	return !memcmp(&a, &b, offsetof(struct nic_faults, error_status) + 1);
}

static void each_fault_sets_its_own_fields(void **state)
{
	struct nic_faults none = faults_of("");

	assert_true(same_faults(
		faults_of(
			"drop=0.03,delay=5us..300us,reorder=16,rnr=1,"
			"error=13@100,partition=1s..2.5s,unplug=7ms,flush=2us,"
			"command=7:EIO"),
		(struct nic_faults){ .drop = 0.03,
				     .rnr = 1,
				     .delay_min = 5000,
				     .delay_max = 300000,
				     .partition_from = 1000000000,
				     .partition_until = 2500000000,
				     .unplug = 7000000,
				     .flush = 2000,
				     .error_nth = 100,
				     .command_nth = 7,
				     .reorder = 16,
				     .command_errno = EIO,
				     .error_status = 13 }));
	assert_int_equal(none.reorder, 8);
	assert_int_equal(none.unplug, NIC_NEVER);
	assert_int_equal(none.partition_from, NIC_NEVER);
	assert_int_equal(faults_of("partition=0").partition_until, NIC_NEVER);
	assert_int_equal(faults_of("command=1").command_errno, ENOMEM);
}

static void faults_as_people_type_them(void **state)
{
	static const char *const same[][8] = {
		{ "drop=0.03", "drop=3%", "DROP=.03", " drop = 0.030 ",
		  "drop=3 %", "drop=3e-2", "drop=0.03,", "drop=1,drop=0.03\n" },
		{ "drop=0.07", "drop=7%", "drop=7E-02" },
		{ "rnr=1", "rnr=100%", "rnr=1.000" },
		{ "delay=100us..300us", "delay=100..300us",
		  "delay = 0.1 ms .. 0.3 ms", "delay=100US..300Us",
		  "delay=100\u00b5s..300\u03bcs", "delay=1e5ns..300usec" },
		{ "delay=0us..2s", "delay=0..2s", "delay=0..2000msec" },
		{ "delay=2ms..2ms", "delay=2ms", "delay=1s..9s,delay=2ms" },
		{ "partition=1s", "partition=0s..5s, partition=1sec" },
		{ "error=13@100", "error=0xd@0100", "Error = 13 @ 100" },
		{ "command=7:EIO", "command=7:eio", "command=07 : 5" },
		{ "reorder=0,drop=0.5", "drop=50% ,\treorder=0" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(same); i++)
		for (size_t j = 1; j < ARRAY_SIZE(same[i]) && same[i][j]; j++)
			if (!same_faults(faults_of(same[i][0]),
					 faults_of(same[i][j])))
				fail_msg("'%s' differs from '%s'", same[i][j],
					 same[i][0]);
}

static void refuses_fault(const char *spec, const char *form)
{
	struct nic_faults faults = faults_of("rnr=0.5");

	if (nic_faults_parse(&faults, spec, &err) != EINVAL)
		fail_msg("'%s' was accepted", spec);
	assert_has(err.text, form);
	assert_true(same_faults(faults, faults_of("rnr=0.5")));
}

static void wrong_faults_get_the_right_form(void **state)
{
	/* What the message shows, and then the specs that earn it. */
	static const char *const wrong[][9] = {
		{ "drop=0.03", "drop", "drop=", "drop=3", "drop=101%",
		  "drop=-0.1", "drop=nan", "drop=1e999", "drop=0.1 rnr=0.1" },
		{ "delay=0us..300us", "delay=300", "delay=1ms..2",
		  "delay=1ms..", "delay=2ms..1ms", "delay=1ms-2ms", "delay=1m",
		  "delay=99999999999s" },
		{ "reorder=16", "reorder=4097", "reorder=1.5", "reorder=-1" },
		{ "error=13@100", "error=13", "error=0@1", "error=256@1",
		  "error=13@0", "error=1@18446744073709551616" },
		{ "partition=1s..2.5s", "partition=2s..1s", "partition" },
		{ "unplug=2s", "unplug=2", "unplug=1s..2s" },
		{ "command=7:EIO", "command=0", "command=1:", "command=1:EWHAT",
		  "command=1:0", "command=1:4096" },
		{ "from drop, delay", "loss=0.1", "dropp=0.1", "drop=0,03",
		  "rnr=1,,drop=1", "%s%n" },
	};
	char long_spec[2000] = "drop=";

	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		for (size_t j = 1; j < ARRAY_SIZE(wrong[i]) && wrong[i][j]; j++)
			refuses_fault(wrong[i][j], wrong[i][0]);
	memset(long_spec + 5, '9', sizeof(long_spec) - 6);
	refuses_fault(long_spec, "as in drop=0.03");
}

static struct nic_model model_of(const char *id)
{
	struct nic_model model;

	assert_int_equal(nic_model_init(&model, id, &err), 0);
	return model;
}

static void models_as_people_type_them(void **state)
{
	static const char *const right[] = { "0xefa2", "efa2", "0XEFA2",
					     " 0xefa2\n", "0x0000efa2" };
	static const char *const wrong[] = { "",       "2",	"0xefa5",
					     "0xef9f", "efa2x", "0x1efa2" };
	struct nic_model model;

	for (size_t i = 0; i < ARRAY_SIZE(right); i++) {
		model = model_of(right[i]);
		assert_int_equal(model.pci_id, 0xefa2);
		assert_int_equal(model.link_gbps, 200);
	}
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++) {
		assert_int_equal(nic_model_init(&model, wrong[i], &err),
				 EINVAL);
		assert_has(err.text, "0xefa0 to 0xefa4");
		assert_int_equal(model.pci_id, 0xefa2);
	}
}

static void settings_as_people_type_them(void **state)
{
	static const char *const sizes[] = {
		"max_mr_size=2097152",	"max_mr_size=2M",
		"MAX-MR-SIZE = 2 MiB ", "max_mr_size=2048kb",
		"max_mr_size=0x200000", "max_mr_size=02097152",
	};
	static const char *const offs[] = { "rdma_read=0", "rdma_read=off",
					    "rdma-read=No", "rdma_read=FALSE" };
	struct nic_model model, clean = model_of("efa1");

	clean.max_mr_size = 2 << 20;
	clean.rdma_read = 0;
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		model = model_of("efa1");
		assert_int_equal(nic_model_set(&model, sizes[i], &err), 0);
		assert_int_equal(
			nic_model_set(&model, offs[i % ARRAY_SIZE(offs)], &err),
			0);
		assert_memory_equal(&model, &clean, sizeof(model));
	}
}

static void wrong_settings_name_their_range(void **state)
{
	static const char *const wrong[][2] = {
		{ "max_qp", "from 1 to 1024" },
		{ "max_qp=", "from 1 to 1024" },
		{ "max_qp=-1", "from 1 to 1024" },
		{ "max_qp=1.5k", "from 1 to 1024" },
		{ "max_qp=on", "from 1 to 1024" },
		{ "max_qp=4,max_cq=4", "from 1 to 1024" },
		{ "memlock_limit=17179869184g", "memlock_limit=N" },
		{ "memlock_limit=18446744073709551616", "memlock_limit=N" },
		{ "rdma_read=2", "from 0 to 1" },
		{ "max_qps=4", "--show-model" },
		{ "", "--show-model" },
	};
	struct nic_model model = model_of("efa1"), clean = model;

	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++) {
		if (nic_model_set(&model, wrong[i][0], &err) != EINVAL)
			fail_msg("'%s' was accepted", wrong[i][0]);
		assert_has(err.text, wrong[i][1]);
		assert_memory_equal(&model, &clean, sizeof(model));
	}
}

static int set(struct nic_model *model, const char *key, uint64_t value)
{
	char text[80];

	snprintf(text, sizeof(text), "%s=%" PRIu64, key, value);
	return nic_model_set(model, text, &err);
}

static void each_key_keeps_to_its_range(void **state)
{
	static const uint64_t ranges[][2] = {
#define RANGE(key, least, most, ...) { least, most },
		NIC_MODEL_KEYS(RANGE)
	};
	struct nic_model model = model_of("efa4");
	uint64_t value;

	for (size_t i = 0; i < ARRAY_SIZE(ranges); i++) {
		const char *key = nic_model_key(&model, i, &value);

		assert_int_equal(set(&model, key, value), 0);
		for (int end = 0; end < 2; end++) {
			assert_int_equal(set(&model, key, ranges[i][end]), 0);
			nic_model_key(&model, i, &value);
			assert_int_equal(value, ranges[i][end]);
		}
		if (ranges[i][0])
			assert_int_equal(set(&model, key, ranges[i][0] - 1),
					 EINVAL);
		if (ranges[i][1] < UINT64_MAX)
			assert_int_equal(set(&model, key, ranges[i][1] + 1),
					 EINVAL);
	}
	assert_null(nic_model_key(&model, ARRAY_SIZE(ranges), &value));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_fault_sets_its_own_fields),
		cmocka_unit_test(faults_as_people_type_them),
		cmocka_unit_test(wrong_faults_get_the_right_form),
		cmocka_unit_test(models_as_people_type_them),
		cmocka_unit_test(settings_as_people_type_them),
		cmocka_unit_test(wrong_settings_name_their_range),
		cmocka_unit_test(each_key_keeps_to_its_range),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
