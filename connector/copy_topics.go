package connector

// mostExpectedTopics bounds what is spent on topics that may never get a record.
const mostExpectedTopics = 4096

// expectTopics has the writer look up the captured tables' topics in the background.
func (c *copier) expectTopics() {
	catalog := c.catalog.Load()
	c.spawn(func() error {
		c.writer.Expect(c.stopping, catalog.topics[:min(len(catalog.topics), mostExpectedTopics)], false)
		return nil
	})
}

// createTopics has it make those that a job is all but sure to write to. It is worth
// calling again once the tables are measured, which also counts those that were never analysed.
func (c *copier) createTopics(job *copyJob) {
	if c.config.Transforms != nil || c.flink != nil {
		return // they may route the rows elsewhere, or drop them
	}
	catalog := c.catalog.Load()
	var topics []string
	for _, t := range job.pending() {
		if at, captured := catalog.rank[t.OID]; captured && t.Estimate > 0 && t.RowFilter+t.Filter+t.Select == "" {
			topics = append(topics, catalog.topics[at])
		}
	}
	c.spawn(func() error {
		c.writer.Expect(c.stopping, topics, true)
		return nil
	})
}
