//go:build linux && interop

package mqtt

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testbroker"
	"github.com/devsdk/devsdk/internal/testrig"
)

const inUse = "another site is using the prefix \"devsdk\" on this broker, so this one publishes nothing and takes no set-points: give each site its own `prefix`"

// polite waits for a running site's answer, however loaded the machine is.
var polite = func() timing {
	t := patient
	t.lateAnswer = time.Hour
	return t
}()

// plant is a site whose device "pv" has a writable point "a", and a point "id" that tells
// the site from others.
type plant struct {
	*rig
	unit *unit
}

func startPlant(t *testing.T, b *testbroker.Broker, siteFile string, id uint16, c Config, timing timing) plant {
	r := newSite(t, b, siteFile, c, timing)
	pv, u := r.device("pv", registers(t, "id", "a", fmt.Sprint("only", id)), "a")
	pv.Poll.Unit = 1
	u.set(id)
	r.setDevices(pv)
	return plant{r, u}
}

// takesSetPoints sends 40, and checks that they are written to one plant and to no other.
func takesSetPoints(t *testing.T, holder plant, others ...plant) {
	t.Helper()
	w := holder.watch()
	defer w.Stop()
	var lines []string
	var want []uint16
	for i := range uint16(40) {
		lines, want = append(lines, fmt.Sprint(i)), append(want, i)
	}
	point := holder.topics.reading("pv", "a")
	before := len(holder.unit.written())
	holder.broker.PublishLines(point+"/set", lines...)
	assert.Equal(t, slices.Repeat([]result{verified}, 40), w.results(point, 40))
	assert.Equal(t, want, holder.unit.written()[before:])
	for _, other := range others {
		assert.Empty(t, other.unit.written())
	}
}

func TestASecondSiteKeepsOffThePrefix(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		secondFile string
		config     Config
	}{
		"with default settings":       {"second.yaml", Config{}},
		"as a clone of the first":     {"first.yaml", Config{}},
		"with the first's client id":  {"second.yaml", Config{ClientID: "cabinet"}},
		"with Home Assistant on both": {"second.yaml", Config{HomeAssistant: true}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := testbroker.Start(t)
			first := startPlant(t, b, "first.yaml", 1, c.config, patient)
			w := first.watch()
			w.await("devsdk/pv/only1", good)
			w.await("devsdk/pv/availability", online)
			before := len(w.History())

			second := startPlant(t, b, c.secondFile, 2, c.config, polite)
			second.awaitErr(inUse)
			first.awaitLog("another site wants this prefix")
			takesSetPoints(t, first, second)
			second.crash()
			b.Publish("end", "1")
			w.await("end", "1")
			for _, m := range w.History()[before:] {
				assert.Regexp(t, "^(devsdk/claim|devsdk/pv/a(/set|/result)?|end)$", m.Topic, "nothing else is published or cleared, and there is no will")
			}
			assert.NotContains(t, first.log.String(), "no connection")
		})
	}
}

func TestOfSitesThatStartTogetherOneGetsThePrefix(t *testing.T) {
	t.Parallel()
	// If a question is not answered in time, two sites may both give way, and then ask again.
	together := patient
	together.answer, together.grace, together.expiry = time.Second, 5*time.Second, 5*time.Second
	together.renew = 100 * time.Millisecond
	b := testbroker.Start(t)
	thaw := b.Freeze()
	var plants []plant
	for id := range uint16(4) {
		plants = append(plants, startPlant(t, b, fmt.Sprint(id%2, ".yaml"), id, Config{}, together))
	}
	thaw()
	var holders, others []plant
	testrig.Until(t, "one site publishes, and the others wait", func() bool {
		holders, others = nil, nil
		for _, p := range plants {
			if err := p.err(); err == nil {
				holders = append(holders, p)
			} else if err.Error() == inUse {
				others = append(others, p)
			}
		}
		return len(holders) == 1 && len(others) == 3
	})
	takesSetPoints(t, holders[0], others...)
}

func TestTheHolderKeepsThePrefixThroughARestartOfItselfOrTheBroker(t *testing.T) {
	t.Parallel()
	b := testbroker.Start(t)
	first := startPlant(t, b, "first.yaml", 1, Config{}, patient)
	w := first.watch()
	second := startPlant(t, b, "second.yaml", 2, Config{}, polite)
	second.awaitErr(inUse)

	for _, end := range []func(*rig){(*rig).close, (*rig).crash} {
		end(first.rig)
		w.await("devsdk/status", offline)
		first = startPlant(t, b, "first.yaml", 1, Config{}, polite) // which would wait if it took its last run for a rival
		takesSetPoints(t, first, second)
		w.await("devsdk/status", online)
	}
	w.Stop()
	b.Restart()
	takesSetPoints(t, first, second)
	second.awaitErr(inUse)
}

func TestAWaitingSiteTakesAPrefixThatIsLeftAndRetractsWhatIsThere(t *testing.T) {
	t.Parallel()
	b := testbroker.Start(t)
	first := startPlant(t, b, "first.yaml", 1, Config{HomeAssistant: true}, patient)
	w := first.watch()
	w.await("devsdk/pv/only1", good)
	eager := polite
	eager.grace = 100 * time.Millisecond
	second := startPlant(t, b, "second.yaml", 2, Config{HomeAssistant: true}, eager)
	second.awaitErr(inUse)
	first.crash()
	w.await("devsdk/pv/id", `"value":2`)
	takesSetPoints(t, second, first)
	left := b.Retained("devsdk/#")
	assert.Equal(t, `{"unit":1,"name":"only1","quality":"unreachable","error":"the site that published it has left this prefix"}`, timeless(t, left["devsdk/pv/only1"]))
	assert.Contains(t, b.Retained("homeassistant/#"), configTopic("sensor", "pv--only1"), "another site's entity is not deleted")
}

func TestASiteThatReturnsFromAnOutageGivesWayToTheOneThatTookItsPrefix(t *testing.T) {
	t.Parallel()
	b := testbroker.Start(t)
	network := b.Relay()
	first := startPlant(t, b, "first.yaml", 1, Config{Broker: network.Address}, polite)
	w := first.watch()
	w.await("devsdk/pv/id", `"value":1`)
	resume := network.Stall()
	first.unit.set(11) // a reading that is on its way during the outage
	second := startPlant(t, b, "second.yaml", 2, Config{}, patient)
	w.await("devsdk/pv/id", `"value":2`)
	second.awaitPublishing()
	takesSetPoints(t, second) // which the broker also sends to the first

	resume()
	first.awaitErr(inUse)
	w.await("devsdk/pv/id", `"value":2`)
	takesSetPoints(t, second, first)
	testrig.Until(t, "the late reading is overwritten", func() bool {
		return strings.Contains(b.Retained("devsdk/pv/id")["devsdk/pv/id"], `"value":2`)
	})
	statuses := w.All("devsdk/status")
	assert.Equal(t, []string{online, offline, online}, slices.Compact(statuses[slices.Index(statuses, online):]), "the first left no will")
}

func TestTheHolderUndoesALateWillAndALateReading(t *testing.T) {
	t.Parallel()
	b := testbroker.Start(t)
	holder := startPlant(t, b, "site.yaml", 1, Config{}, patient)
	w := holder.watch()
	w.await("devsdk/pv/id", `"value":1`)
	other, _ := bystander(t, b)
	for topic, payload := range map[string]string{
		"devsdk/status": offline, "devsdk/pv/id": `{"name":"id","quality":"good","value":2}`, "devsdk/pv/a": "",
	} {
		before := len(w.All(topic))
		require.NoError(t, other.confirm(&message{topic: topic, payload: []byte(payload), retained: true, mark: mark{site: "other"}}))
		testrig.Until(t, topic+" is put right", func() bool {
			return slices.Contains(w.All(topic)[before:], payload) && w.Latest(topic) != payload
		})
	}
	assert.Equal(t, online, w.Latest("devsdk/status"))
}

func TestASiteThatMayNotAskHearsTheHoldersStatus(t *testing.T) {
	t.Parallel()
	b := testbroker.Start(t, "acl_file "+file(t, "topic readwrite #\ntopic deny devsdk/claim\n"))
	slow := patient
	slow.answer, slow.renew = time.Second, 3*time.Second // so that the second site must listen for longer
	first := startPlant(t, b, "first.yaml", 1, Config{}, slow)
	first.watch()
	second := startPlant(t, b, "second.yaml", 2, Config{}, slow)
	second.awaitErr(inUse)
	takesSetPoints(t, first, second)
}

func TestSitesWithNestedPrefixesLeaveEachOtherAlone(t *testing.T) {
	t.Parallel()
	b := testbroker.Start(t)
	outer := startPlant(t, b, "site.yaml", 1, Config{}, patient)
	w := outer.watch()
	inner := startPlant(t, b, "site.yaml", 2, Config{Prefix: "devsdk/garage"}, patient)
	takesSetPoints(t, inner, outer)

	t.Log("the inner site's point named set is no set-point to the outer")
	odd, _ := inner.device("odd", registers(t, "set"))
	inner.setDevices(odd)
	w.await("devsdk/garage/odd/set", good)
	takesSetPoints(t, outer)
	assert.Empty(t, w.All("devsdk/garage/odd/result"))

	t.Log("nor is its status a leftover")
	outer.close()
	startPlant(t, b, "site.yaml", 1, Config{}, patient).watch()
	assert.Equal(t, []string{offline, online}, slices.Compact(w.All("devsdk/garage/status")))
}

func TestTopicsOfTheFormerDefaultClientIDAreAdopted(t *testing.T) {
	t.Parallel()
	b := testbroker.Start(t)
	b.Publish("devsdk/gone/a", `{"name":"a","quality":"good","value":1}`, "-r", "-D", "publish", "user-property", "by", "devsdk-devsdk")
	newRig(t, b, Config{}, patient).publish()
	assert.Empty(t, b.Retained("devsdk/+/+"))
}

func TestAccessRulesMayDependOnTheConfiguredClientID(t *testing.T) {
	t.Parallel()
	b := testbroker.Start(t, "acl_file "+file(t, "topic readwrite #\nuser site\npattern readwrite %c/#\n"))
	holder := startPlant(t, b, "site.yaml", 1, Config{Username: "site", ClientID: "cabinet", Prefix: "cabinet"}, patient)
	takesSetPoints(t, holder)
	assert.Contains(t, b.Log(), " as cabinet (")
}

func TestABareCopyOfTheStatusIsNotAnswered(t *testing.T) {
	c := newClaim(topics{prefix: "devsdk"}, mark{site: "site", run: "own"}, patient)
	require.NoError(t, c.hold())
	c.hear(&message{topic: "devsdk/status", payload: []byte(online)})
	assert.False(t, c.overwrite.lower())
	c.hear(&message{topic: "devsdk/status", payload: []byte(online), mark: mark{site: "site", run: "other"}})
	assert.True(t, c.overwrite.lower(), "a holder that has missed the takeover is told again")
}

func TestOfTwoQuestionsTheFirstWins(t *testing.T) {
	first := newClaim(topics{prefix: "devsdk"}, mark{run: "first"}, patient)
	second := newClaim(topics{prefix: "devsdk"}, mark{run: "second"}, patient)
	for _, m := range []*message{first.note(""), second.note("")} {
		first.hear(m)
		second.hear(m)
	}
	require.Empty(t, second.questions)
	require.Len(t, first.questions, 1)
	answer := first.note(<-first.questions)
	first.hear(answer)
	second.hear(answer)
	assert.NoError(t, first.hold())
	assert.ErrorIs(t, second.hold(), errPrefixInUse)
}

func TestOfTwoSitesThatRestartTogetherTheOneThatHadThePrefixWins(t *testing.T) {
	quick := newClaim(topics{prefix: "devsdk"}, mark{site: "quick", run: "1"}, patient)
	holder := newClaim(topics{prefix: "devsdk"}, mark{site: "holder", run: "2"}, patient)
	will := &message{topic: "devsdk/status", payload: []byte(offline), retained: true, mark: mark{site: "holder"}}
	for _, m := range []*message{will, quick.note(""), holder.note("")} {
		quick.hear(m)
		holder.hear(m)
	}
	assert.Empty(t, quick.questions)
	assert.ErrorIs(t, quick.hold(), errPrefixInUse)
	assert.NoError(t, holder.hold())
}
