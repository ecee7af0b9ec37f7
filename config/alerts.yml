# Example alert rules for Prometheus. Scrape the console's /metrics as the job "mammonode",
# name this file under rule_files, and fit the limits and the hours to your site.
# From another machine, the scrape needs a token with the role monitor.
groups:
  - name: mammonode
    rules:
      - alert: MammonodeDown
        expr: up{job="mammonode"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer, or cannot reach its database"

      - alert: MammonodeCannotReceive
        expr: mammonode_can_receive == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot keep images or results; its /health says why"

      - alert: MammonodeJobWaits
        # Low priority is for backlogs, which may wait.
        expr: mammonode_oldest_waiting_job_seconds{priority!="low"} > 600
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "An image has waited {{ $value | humanizeDuration }} for analysis"

      - alert: MammonodeDeliveryFails
        expr: mammonode_destination_failing == 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.destination }} cannot be reached; its results are kept and tried again"

      - alert: MammonodeResultsWait
        # Also catches a destination that answers, and refuses.
        expr: mammonode_oldest_waiting_delivery_seconds > 1800
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A result has waited {{ $value | humanizeDuration }} for {{ $labels.destination }}"

      - alert: MammonodeResultsLost
        expr: mammonode_deliveries_lost > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The node has lost the files of {{ $value }} results; re-analyze their studies, and check the disk"

      - alert: MammonodeReportFails
        expr: mammonode_failing_reports > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The reports of {{ $value }} studies cannot be written"

      - alert: MammonodeReportOverdue
        expr: mammonode_overdue_report_seconds > 600
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "A study's report has been due for {{ $value | humanizeDuration }}"

      - alert: MammonodeStudyHeld
        expr: mammonode_held_studies > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} studies get no results until somebody says whose they are"

      - alert: MammonodeResultsToRemove
        expr: mammonode_results_to_remove > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} recalled results must be deleted by hand at a destination"

      - alert: MammonodeCommitmentUnanswered
        expr: mammonode_oldest_awaited_commitment_seconds > 4 * 3600
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.destination }} has not vouched for a result in {{ $value | humanizeDuration }}"

      - alert: MammonodeCommitmentDeclined
        expr: delta(mammonode_commitments_declined[1d]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.destination }} takes results that it will not vouch for"

      - alert: MammonodeImagesFail
        expr: mammonode_jobs{status="failed"} - min_over_time(mammonode_jobs{status="failed"}[1h]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} images failed in the last hour"

      - alert: MammonodeDiskRunsOut
        expr: mammonode_disk_days_left < 14
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: 'Files that retention may not delete fill the disk in {{ $value | printf "%.0f" }} days'

      - alert: MammonodeDiskFills
        # Below what retention keeps free by default, so it has nothing left that it may delete.
        expr: mammonode_disk_free_bytes / mammonode_disk_size_bytes < 0.07 and mammonode_disk_free_bytes < 15e9
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Only {{ $value | humanizePercentage }} of the disk is free; a full one refuses images"

      - alert: MammonodeFilesUndeletable
        expr: mammonode_undeletable_files > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The store will not delete {{ $value }} files of patients; the node's log names the first"

      - alert: MammonodeCertificateExpires
        expr: mammonode_certificate_expiry_timestamp_seconds - time() < 30 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The certificate in {{ $labels.setting }} has under 30 days left; renew it and restart"

      - alert: MammonodeUnitSilent
        # Four hours without an image, on a weekday afternoon in UTC. A unit is known by its station
        # name, also behind a PACS that forwards for it. After 30 days it counts as retired.
        expr: |
          time() - mammonode_unit_last_image_timestamp_seconds > 4 * 3600
          and on() (day_of_week() >= 1 <= 5) and on() (hour() >= 12 < 17)
        labels: {severity: warning}
        annotations:
          summary: "No image of {{ $labels.unit }} was analyzed for {{ $value | humanizeDuration }}"

      - record: unit:mammonode_marks_per_image:change
        # This week against the four weeks before. Prometheus must keep 35 days for it.
        expr: |
          (increase(mammonode_unit_marks_total[7d]) / increase(mammonode_unit_images_total[7d]))
          / (increase(mammonode_unit_marks_total[28d] offset 7d) / increase(mammonode_unit_images_total[28d] offset 7d))

      - alert: MammonodeUnitDrifts
        expr: |
          (unit:mammonode_marks_per_image:change > 1.5 or unit:mammonode_marks_per_image:change < 0.67)
          and increase(mammonode_unit_images_total[7d]) >= 200
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.unit }} gets {{ $value | printf "%.1f" }} times its usual marks per image'
