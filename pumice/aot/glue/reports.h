/* Where kernels leave their faults and what they print.

   The record of the first fault is on the host, so looking at it takes no call of the driver. It
   holds the token of the code, the number of the site, and the site's words. What faulting threads
   race for is on the device: a claim on the record, and a flag for each code, which its loops poll.

   The log holds the number of words that kernels have asked for, then for each `print` a word of
   `token << 32 | site`, and the site's words. */

typedef struct {
  pm_memory record, claims, log;
  bool may_have_printed;
} pm_reports;

static pm_status pm_allocate_cleared(pm_device *device, size_t bytes, pm_memory *made) {
  PM_TRY(pm_device_allocate(device, bytes, false, made));
  return pm_device_clear(device, made, bytes);
}

static pm_status pm_reports_open(pm_reports *reports, pm_device *device) {
  const pm_library *library = pm_this_library();
  PM_TRY(pm_device_allocate(device, 8 * PM_RECORD_WORDS, true, &reports->record));
  memset(reports->record.host, 0, 8 * PM_RECORD_WORDS);
  PM_TRY(pm_allocate_cleared(device, 4 * (1 + library->code_count), &reports->claims));
  for (size_t n = 0; n < library->code_count; n++) {
    if (!library->codes[n].prints) continue;
    return pm_allocate_cleared(device, 8 * PM_LOG_WORDS, &reports->log);
  }
  return PM_OK;
}

static pm_report pm_report_for(pm_reports *reports, const pm_code *code) {
  const uint64_t token = 1 + pm_number_of(code), claim = reports->claims.address;
  reports->may_have_printed |= code->prints;
  const uint64_t flag = claim + 4 * token;
  return (pm_report){reports->record.address, claim, flag, reports->log.address, token};
}

static const pm_site *pm_site_of(uint64_t token, uint64_t site) {
  return &pm_this_library()->codes[token - 1].sites[site];
}

static void pm_print_words(const uint64_t *words, size_t count) {
  size_t at = 1;
  while (at < count && words[at]) {
    const pm_site *site = pm_site_of(words[at] >> 32, words[at] & UINT32_MAX);
    pm_write_site(stdout, site, &words[at + 1]);
    at += 1 + site->words;
  }
  if (at <= words[0]) {
    fprintf(stderr, "pumice: kernels printed more than %d words; the rest is lost\n", PM_LOG_WORDS);
  }
}

/* Waits for the device, and prints what its kernels have printed. */
static pm_status pm_settle(pm_reports *reports, pm_device *device) {
  PM_TRY(pm_device_wait(device));
  if (!reports->may_have_printed) return PM_OK;
  const pm_memory *log = &reports->log;
  uint64_t asked;
  PM_TRY(pm_device_download(device, &asked, log, log->address, sizeof asked));
  const size_t count = PM_MIN(1 + asked, PM_LOG_WORDS);
  uint64_t *words = malloc(8 * count);
  if (!words) return PM_NO_HOST_MEMORY;
  const pm_status status = pm_device_download(device, words, log, log->address, 8 * count);
  if (!status) pm_print_words(words, count);
  free(words);
  PM_TRY(status);
  reports->may_have_printed = false;
  return pm_device_clear(device, log, 8 * count);
}

/* Reports the recorded fault, if there is one, and makes room for the next. */
static pm_status pm_check(pm_reports *reports, pm_device *device) {
  uint64_t *record = reports->record.host;
  if (!*(volatile uint64_t *)record) return PM_OK;
  PM_TRY(pm_settle(reports, device)); /* Kernels that are running need their flags, to end. */
  PM_TRY(pm_device_clear(device, &reports->claims, reports->claims.bytes));
  FILE *out = fmemopen(pm_message, sizeof pm_message - 1, "w");
  if (!out) return PM_NO_HOST_MEMORY;
  const pm_site *site = pm_site_of(record[0], record[1]);
  fputs(site->place, out);
  pm_write_site(out, site, &record[2]);
  fputs(site->excerpt, out);
  fclose(out);
  record[0] = 0;
  return PM_KERNEL_FAULT;
}

/* What every wait of the host's ends with. */
static pm_status pm_finish(pm_reports *reports, pm_device *device) {
  PM_TRY(pm_settle(reports, device));
  return pm_check(reports, device);
}
