// One task through mesos-go, with its default encoding, which is protobuf. An operator's stream
// watches meanwhile. The arguments are the master's host and port.
//
// mesos-go's decoder is generated from Mesos' own definitions, and refuses a message that lacks a
// required field. So this checks the master's bytes against something other than the master.
package main

import (
	"context"
	"fmt"
	"log"
	"net"
	"os"
	"strings"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/httpcli"
	"github.com/mesos/mesos-go/api/v1/lib/httpcli/httpmaster"
	"github.com/mesos/mesos-go/api/v1/lib/httpcli/httpsched"
	"github.com/mesos/mesos-go/api/v1/lib/master"
	operator "github.com/mesos/mesos-go/api/v1/lib/master/calls"
	"github.com/mesos/mesos-go/api/v1/lib/resources"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler/calls"
)

// This release of mesos-go is older than the heartbeats of an operator's stream.
const heartbeat = master.Event_Type(9)

var ctx = context.Background()

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func expect(what string, found, wanted interface{}) {
	if fmt.Sprint(found) != fmt.Sprint(wanted) {
		log.Panicf("%s: expected %v, found %v", what, wanted, found)
	}
}

func taskFor(offer mesos.Offer) mesos.TaskInfo {
	command := "true"
	return mesos.TaskInfo{
		Name:      "tâche",
		TaskID:    mesos.TaskID{Value: "tâche-1"},
		AgentID:   offer.AgentID,
		Command:   &mesos.CommandInfo{Value: &command},
		Resources: []mesos.Resource{resources.NewCPUs(1).Resource, resources.NewMemory(32).Resource},
	}
}

// runTask returns the states that the task went through. It calls beforeTeardown once it has ended.
func runTask(caller calls.Caller, beforeTeardown func()) (states []string) {
	// Without one, hanging up would remove the framework just as a teardown does.
	failoverTimeout := 600.0
	info := mesos.FrameworkInfo{User: "ci", Name: "mesos-go", FailoverTimeout: &failoverTimeout}
	stream, err := caller.Call(ctx, calls.Subscribe(&info))
	check(err)
	id, hasLaunched := "", false
	send := func(call *scheduler.Call) {
		check(calls.CallNoData(ctx, caller, call.With(calls.Framework(id))))
	}
	for {
		var event scheduler.Event
		check(stream.Decode(&event))
		switch event.GetType() {
		case scheduler.Event_SUBSCRIBED:
			id = event.Subscribed.FrameworkID.Value
		case scheduler.Event_OFFERS:
			for _, offer := range event.Offers.Offers {
				if hasLaunched {
					send(calls.Decline(offer.ID))
					continue
				}
				ports, _ := resources.Ports(offer.Resources...)
				expect("ports offered", ports.Size(), 1001)
				send(calls.Accept(calls.OfferOperations{calls.OpLaunch(taskFor(offer))}.WithOffers(offer.ID)))
				hasLaunched = true
			}
		case scheduler.Event_UPDATE:
			status := event.Update.Status
			states = append(states, status.GetState().String())
			send(calls.Acknowledge(status.AgentID.Value, status.TaskID.Value, status.UUID))
			if status.GetState() != mesos.TASK_RUNNING {
				beforeTeardown()
				send(&scheduler.Call{Type: scheduler.Call_TEARDOWN})
				return states
			}
		}
	}
}

// changesUntilRemoval lists what an operator's stream tells, up to the removal of a framework.
func changesUntilRemoval(stream mesos.Response) (changes []string) {
	for {
		var event master.Event
		check(stream.Decode(&event))
		switch kind := event.GetType(); kind {
		case heartbeat:
		case master.Event_TASK_UPDATED:
			changes = append(changes, event.TaskUpdated.GetState().String())
		case master.Event_FRAMEWORK_REMOVED:
			return changes
		default:
			changes = append(changes, kind.String())
		}
	}
}

func main() {
	api := "http://" + net.JoinHostPort(os.Args[1], os.Args[2]) + "/api/v1"
	sender := httpmaster.NewSender(httpcli.New(httpcli.Endpoint(api)).Send)
	ask := func(call *master.Call) mesos.Response {
		reply, err := sender.Send(ctx, operator.NonStreaming(call))
		check(err)
		return reply
	}
	read := func(call *master.Call) (response master.Response) {
		check(ask(call).Decode(&response))
		expect("the type of a response", response.Type, call.Type)
		return response
	}

	watched := ask(operator.Subscribe())
	caller := httpsched.NewCaller(httpcli.New(httpcli.Endpoint(api + "/scheduler")))
	states := runTask(caller, func() {
		state := read(operator.GetState()).GetState
		expect("agents", len(state.GetAgents.Agents), 300)
		expect("framework", state.GetFrameworks.Frameworks[0].FrameworkInfo.Name, "mesos-go")
		expect("completed task", state.GetTasks.CompletedTasks[0].Name, "tâche")
		expect("port", read(operator.GetMaster()).GetMaster.MasterInfo.GetPort(), os.Args[2])
		for _, call := range []*master.Call{
			operator.GetHealth(), operator.GetVersion(), operator.GetMetrics(nil), operator.GetAgents(),
			operator.GetFrameworks(), operator.GetExecutors(), operator.GetTasks(), operator.GetRoles(),
			operator.GetWeights(), operator.GetQuota(), operator.GetMaintenanceSchedule(),
			operator.GetMaintenanceStatus(),
		} {
			read(call)
		}
	})
	expect("changes", changesUntilRemoval(watched), "[SUBSCRIBED FRAMEWORK_ADDED TASK_ADDED TASK_RUNNING TASK_FINISHED]")
	fmt.Println(strings.Join(states, " "))
}
