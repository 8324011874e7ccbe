package peer;

import java.time.Duration;
import java.time.Instant;
import java.util.Date;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.flowable.engine.ManagementService;
import org.flowable.engine.ProcessEngine;
import org.flowable.engine.RuntimeService;
import org.flowable.engine.history.HistoricProcessInstance;
import org.flowable.engine.impl.persistence.entity.ExecutionEntity;
import org.flowable.job.api.Job;
import org.springframework.context.annotation.Profile;
import org.springframework.web.bind.annotation.DeleteMapping;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RestController;

/** Plays one step of a scenario on a frozen clock, and answers where every token is. */
@Profile("referee")
@RestController
@RequestMapping("/referee")
class Referee {
    record Step(String verb, String name, String token, Map<String, Object> variables, Instant now) {}

    record Token(String id, String activity, boolean active, boolean loopRoot) {}

    record Instance(String id, String key, String parent, boolean ended, List<Token> tokens,
                    Map<String, Object> variables) {}

    private final ProcessEngine engine;
    private final RuntimeService runtime;
    private final ManagementService jobs;

    Referee(ProcessEngine engine) {
        this.engine = engine;
        this.runtime = engine.getRuntimeService();
        this.jobs = engine.getManagementService();
    }

    @PostMapping("/models")
    void deploy(@RequestBody byte[] model) {
        engine.getRepositoryService().createDeployment().addBytes("model.bpmn", model).deploy();
    }

    @DeleteMapping("/models")
    void forgetEverything() {
        var repository = engine.getRepositoryService();
        repository.createDeploymentQuery().list().forEach(each -> repository.deleteDeployment(each.getId(), true));
    }

    @PostMapping("/steps")
    List<Instance> play(@RequestBody Step step) {
        engine.getProcessEngineConfiguration().getClock().setCurrentTime(Date.from(step.now()));
        perform(step);
        while (runAsyncJob() || step.verb().equals("advance") && runDueTimer()) {}
        return engine.getHistoryService().createHistoricProcessInstanceQuery().includeProcessVariables()
                .orderByProcessInstanceStartTime().asc().list().stream().map(this::describe).toList();
    }

    private void perform(Step step) {
        String name = step.name(), token = step.token();
        Map<String, Object> variables = step.variables();
        switch (step.verb()) {
            case "start" -> runtime.startProcessInstanceByKey(name, variables);
            case "startByMessage" -> runtime.startProcessInstanceByMessage(name, variables);
            case "broadcast" -> runtime.signalEventReceived(name, variables);
            case "signal" -> runtime.signalEventReceived(name, subscriber(name, token), variables);
            case "message" -> runtime.messageEventReceived(name, subscriber(name, token), variables);
            case "trigger" -> runtime.trigger(token, variables);
            case "completeTask" -> engine.getTaskService().complete(
                    engine.getTaskService().createTaskQuery().executionId(token).singleResult().getId(), variables);
            case "completeJob" -> jobs.createExternalWorkerCompletionBuilder(acquire(token), "referee")
                    .variables(variables).complete();
            case "failJob" -> jobs.createExternalWorkerCompletionBuilder(acquire(token), "referee")
                    .variables(variables).bpmnError(name);
            case "advance" -> {}
            default -> throw new IllegalArgumentException("Unknown verb " + step.verb());
        }
    }

    private String subscriber(String name, String instance) {
        return runtime.createEventSubscriptionQuery().eventName(name).processInstanceId(instance)
                .orderByCreateDate().asc().list().get(0).getExecutionId();
    }

    /** Jobs can be acquired only by topic, so those taken by the way stay locked for their turn. */
    private String acquire(String token) {
        Job job = jobs.createExternalWorkerJobQuery().executionId(token).singleResult();
        jobs.createExternalWorkerJobAcquireBuilder().topic(job.getJobHandlerConfiguration(), Duration.ofDays(999))
                .acquireAndLock(1000, "referee");
        return job.getId();
    }

    private boolean runAsyncJob() {
        List<Job> oldest = jobs.createJobQuery().orderByJobCreateTime().asc().listPage(0, 1);
        oldest.forEach(job -> jobs.executeJob(job.getId()));
        return !oldest.isEmpty();
    }

    private boolean runDueTimer() {
        List<Job> first = jobs.createTimerJobQuery().executable().orderByJobDuedate().asc().listPage(0, 1);
        first.forEach(timer -> jobs.executeJob(jobs.moveTimerToExecutableJob(timer.getId()).getId()));
        return !first.isEmpty();
    }

    private Instance describe(HistoricProcessInstance instance) {
        List<Token> tokens = runtime.createExecutionQuery().processInstanceId(instance.getId())
                .onlyChildExecutions().list().stream().map(ExecutionEntity.class::cast)
                .sorted((a, b) -> a.getStartTime().compareTo(b.getStartTime()))
                .map(each -> new Token(each.getId(), each.getActivityId(), each.isActive(), each.isMultiInstanceRoot()))
                .toList();
        boolean ended = instance.getEndTime() != null;
        return new Instance(instance.getId(), instance.getProcessDefinitionKey(), instance.getSuperProcessInstanceId(),
                ended, tokens, new HashMap<>(ended ? instance.getProcessVariables() : runtime.getVariables(instance.getId())));
    }
}
