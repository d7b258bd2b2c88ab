package sequence

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"pq5g/harness/internal/dissect"
	"pq5g/harness/internal/plan"
	"pq5g/internal/plaintext"
)

// maxWaiting bounds the exchanges that are kept until the UE's SUPI is known.
const maxWaiting = 20000

// sbiFollower picks out the exchanges that name the UE's SUCI or SUPI, or a resource that one of those made.
type sbiFollower struct {
	*follower
	roles     map[netip.Addr]string
	resources []string
	// waiting are those that may turn out to be the UE's: the UDM asks the UDR by SUPI before it has told anyone that.
	waiting []*dissect.Exchange
}

func (f *follower) readSBI() {
	s := &sbiFollower{follower: f, roles: map[netip.Addr]string{}}
	for _, function := range f.manifest.Functions {
		s.roles[function.Listen.Addr()] = function.Role
	}
	connections := dissect.Connections{Keys: f.Keys(), OnExchange: s.consider}
	for p := range f.Packets(plan.PcapPath(plan.SBIWatch)) {
		if p.Time.After(f.until) {
			break
		}
		if s.roles[p.From] != "" && s.roles[p.To] != "" {
			connections.Add(p)
		}
	}
	connections.End()
	switch {
	case slices.ContainsFunc(connections.All, func(c *dissect.Connection) bool { return c.Unread }):
		f.notef("Some of the SBI could not be read, for want of keys or of packets, so requests may be missing.")
	case len(connections.All) == 0:
		f.notef("No connection of the SBI was captured.")
		return
	}
	f.notef("Requests that name no UE, such as discovery at the NRF and slice selection at the NSSF, are left out.")
}

func (s *sbiFollower) owns(e *dissect.Exchange) bool {
	target := e.Request.Header(":path")
	named := func(id string) bool {
		return id != "" && (strings.Contains(target, id) || bytes.Contains(e.Request.Body, []byte(id)))
	}
	return named(s.suci) || named(s.chart.SUPI) || slices.ContainsFunc(s.resources, func(r string) bool { return target == r || strings.HasPrefix(target, r+"/") })
}

func (s *sbiFollower) consider(e *dissect.Exchange) {
	if e.Request.Time.Before(s.from) {
		return
	}
	if !s.owns(e) {
		if s.chart.SUPI == "" && len(s.waiting) < maxWaiting {
			s.waiting = append(s.waiting, e)
		}
		return
	}
	s.draw(e)
	if made, err := url.Parse(e.Response.Header("location")); err == nil && made.Path != "" {
		s.resources = append(s.resources, made.EscapedPath())
	}
	var told struct {
		SUPI  string `json:"supi"`
		KSEAF string `json:"kseaf"`
	}
	_ = json.Unmarshal(e.Response.Body, &told) // most answers have neither
	if key, err := hex.DecodeString(told.KSEAF); err == nil && len(key) > 0 && s.kseaf == nil {
		s.kseaf = key
	}
	if s.chart.SUPI == "" && told.SUPI != "" {
		s.chart.SUPI = plaintext.Line(told.SUPI)
		for _, earlier := range s.waiting {
			s.consider(earlier)
		}
		s.waiting = nil
	}
}

func (s *sbiFollower) draw(e *dissect.Exchange) {
	method, target := e.Request.Header(":method"), e.Request.Header(":path")
	resource, query, _ := strings.Cut(target, "?")
	request := Message{
		at: e.Request.Time, Interface: "sbi", From: s.roles[e.Client.Addr()], To: s.roles[e.Server.Addr()],
		Name: operation(method, resource), Carrier: plaintext.Line(method + " " + resource), Bytes: e.Request.Size,
	}
	if query, err := url.QueryUnescape(query); err == nil {
		request.add("Query", query)
	}
	if e.Request.Header("authorization") != "" {
		request.add("Access token", "sent")
	}
	addBody(&request, e.Request)
	s.chart.Messages = append(s.chart.Messages, request)
	if e.Response.Time.IsZero() {
		return
	}
	status, _ := strconv.Atoi(e.Response.Header(":status")) // a malformed one shows as 0
	answer := Message{
		at: e.Response.Time, Interface: "sbi", From: request.To, To: request.From, Name: strings.TrimSpace(fmt.Sprint(status, " ", http.StatusText(status))),
		Carrier: request.Carrier, Answer: true, Failure: status >= 400, Bytes: e.Response.Size,
	}
	answer.add("Location", e.Response.Header("location"))
	addBody(&answer, e.Response)
	s.chart.Messages = append(s.chart.Messages, answer)
}

// operations names requests as TS 23.502 5.2 does. The first whose pattern fits the method and the path wins.
var operations = []struct {
	pattern *regexp.Regexp
	name    string
}{
	{regexp.MustCompile(`^\w+ /nausf-auth/`), "Nausf_UEAuthentication_Authenticate"},
	{regexp.MustCompile(`^POST /nudm-ueau/.*/generate-auth-data$`), "Nudm_UEAuthentication_Get"},
	{regexp.MustCompile(`^POST /nudm-ueau/.*/auth-events$`), "Nudm_UEAuthentication_ResultConfirmation"},
	{regexp.MustCompile(`^PUT /nudm-uecm/`), "Nudm_UECM_Registration"},
	{regexp.MustCompile(`^GET /nudm-sdm/`), "Nudm_SDM_Get"},
	{regexp.MustCompile(`^POST /nudm-sdm/.*/sdm-subscriptions$`), "Nudm_SDM_Subscribe"},
	{regexp.MustCompile(`^GET /nudr-dr/`), "Nudr_DataRepository_Query"},
	{regexp.MustCompile(`^PUT /nudr-dr/`), "Nudr_DataRepository_Create"},
	{regexp.MustCompile(`^PATCH /nudr-dr/`), "Nudr_DataRepository_Update"},
	{regexp.MustCompile(`^POST /npcf-am-policy-control/v\d+/policies$`), "Npcf_AMPolicyControl_Create"},
	{regexp.MustCompile(`^POST /npcf-smpolicycontrol/v\d+/sm-policies$`), "Npcf_SMPolicyControl_Create"},
	{regexp.MustCompile(`^POST /nsmf-pdusession/v\d+/sm-contexts$`), "Nsmf_PDUSession_CreateSMContext"},
	{regexp.MustCompile(`^POST /nsmf-pdusession/.*/modify$`), "Nsmf_PDUSession_UpdateSMContext"},
	{regexp.MustCompile(`^POST /namf-comm/.*/n1-n2-messages$`), "Namf_Communication_N1N2MessageTransfer"},
	{regexp.MustCompile(`^GET /nnrf-disc/`), "Nnrf_NFDiscovery_Request"},
}

func operation(method, resource string) string {
	for _, o := range operations {
		if o.pattern.MatchString(method + " " + resource) {
			return o.name
		}
	}
	service, _, _ := strings.Cut(strings.TrimPrefix(resource, "/"), "/")
	return plaintext.Line(fmt.Sprintf("%.10s %.40s", method, service))
}

func addBody(m *Message, part dissect.Part) {
	media, parameters, _ := mime.ParseMediaType(part.Header("content-type")) // without a type it is tried as JSON
	if !strings.HasPrefix(media, "multipart/") {
		addJSON(m, json.NewDecoder(bytes.NewReader(part.Body)), "", 0)
		return
	}
	for parts := multipart.NewReader(bytes.NewReader(part.Body), parameters["boundary"]); ; {
		p, err := parts.NextRawPart()
		if err != nil {
			return
		}
		if media := p.Header.Get("Content-Type"); strings.Contains(media, "json") {
			addJSON(m, json.NewDecoder(p), "", 0)
		} else {
			size, _ := io.Copy(io.Discard, p) // a part that is cut short gives what it has
			m.add(cmp.Or(media, "Part"), fmt.Sprint(size, " bytes"))
		}
	}
}

// secretField fits the members that hold a subscriber's keys, or keys derived from them (TS 29.503, 29.505, 29.509).
var secretField = regexp.MustCompile(`(?i)key|opc|milenage|kausf|kseaf|ckprime|ikprime|(^|\.)xres`)

// addJSON adds one value's leaves in their order, each under its path. It reports false at a flaw.
func addJSON(m *Message, d *json.Decoder, name string, depth int) bool {
	const maxDepth = 32
	d.UseNumber()
	token, err := d.Token()
	delimiter, isNested := token.(json.Delim)
	switch {
	case err != nil || depth > maxDepth:
		return false
	case !isNested && secretField.MatchString(name):
		m.add(name, hidden)
		return true
	case !isNested:
		if token != nil {
			m.add(name, fmt.Sprint(token))
		}
		return true
	}
	for d.More() {
		inner := name
		if delimiter == '{' {
			key, _ := d.Token() // after a flaw the value fails too
			inner = strings.TrimPrefix(fmt.Sprintf("%s.%v", name, key), ".")
		}
		if !addJSON(m, d, inner, depth+1) {
			return false
		}
	}
	_, err = d.Token()
	return err == nil
}
