started_at: 2026-12-01T02:00:00Z
labels: {data: synthetic}
