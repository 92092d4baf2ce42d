//! A task list on a cluster: what can be settled only once both are known.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::agent::{PODS, scalars};
use super::error::{ReadError, quoted};
use super::selector::{Labels, Selector};
use super::task::{Job, Needs, Task, TaskList};
use apportion::limits::MAX_CONSTRAINTS;
use apportion::{Resource, Resources, Scalar};

/// The thousandths of each resource.
type Amounts = BTreeMap<String, i64>;

fn amounts(bag: &Resources) -> Amounts {
    let quantities = bag.quantities();
    quantities
        .iter()
        .map(|(name, amount)| (name.to_owned(), amount.millis()))
        .collect()
}

/// The agents of a cluster, as a count of those that have the same labels and the same room for tasks.
#[derive(Default)]
pub(crate) struct AgentKinds(BTreeMap<(Amounts, Labels), usize>);

impl AgentKinds {
    pub(crate) fn add(&mut self, free: &Resources, labels: Labels) {
        *self
            .0
            .entry((amounts(&free.filter(Resource::is_plain)), labels))
            .or_default() += 1;
    }

    fn labels(&self) -> impl Iterator<Item = &Labels> {
        self.0.keys().map(|(_, labels)| labels)
    }

    /// How many copies of `each` the idle agents hold.
    fn room_for(&self, each: &Resources, selector: &Selector) -> usize {
        let each = amounts(each);
        let accepted = self
            .0
            .iter()
            .filter(|((_, labels), _)| selector.accepts(labels));
        let copies = accepted.map(|((room, _), &agents)| {
            let fitting = each
                .iter()
                .map(|(name, need)| room.get(name).unwrap_or(&0) / need);
            (fitting.min().unwrap_or(0) as usize).saturating_mul(agents)
        });
        copies.fold(0, usize::saturating_add)
    }
}

/// `file` has every kind of agent, and `sized` those of the run, which may be fewer or more.
struct Fitter<'a> {
    file: &'a AgentKinds,
    sized: &'a AgentKinds,
    has_partitions: bool,
    /// What each copy takes of the agents' limit on pods, if all have one.
    pod: Resources,
    /// For what jobs need: its split, if it is wider than any agent, and whether enough agents would hold it.
    known: HashMap<(Amounts, Selector, bool), (Option<Needs>, bool)>,
}

impl Fitter<'_> {
    fn fit(&mut self, job: &Job) -> Job {
        let mut job = job.clone();
        job.selector.partitions.retain(|_| self.has_partitions);
        job.selector.gpu_models = self.spellings(&job.selector);
        job.selector.tolerations.retain(|name| {
            self.file
                .labels()
                .any(|labels| labels.taints.contains(name))
        });

        let key = (
            amounts(&job.needs.each_copy),
            job.selector.clone(),
            job.is_divisible,
        );
        let (file, sized) = (self.file, self.sized);
        let (split, could_fit) = self
            .known
            .entry(key)
            .or_insert_with(|| split(&job, file, sized))
            .clone();
        job.could_fit = could_fit;
        job.needs = split.unwrap_or(job.needs);
        job.needs.each_copy += &self.pod;
        job.needs.whole += &self.pod;
        job
    }

    /// The cluster's own, since a list may write a model in another case. If none matches, the list's are kept.
    fn spellings(&self, selector: &Selector) -> Vec<String> {
        let accepted = self
            .file
            .labels()
            .filter(|labels| !selector.gpu_models.is_empty() && selector.accepts_model(labels));
        let mut models: Vec<String> = accepted
            .filter_map(|labels| labels.gpu_model.clone())
            .collect();
        models.sort();
        models.dedup();
        if models.is_empty() {
            selector.gpu_models.clone()
        } else {
            models
        }
    }
}

/// A job that fits an agent of the file stays whole, so that a smaller size cannot win by cutting it up.
fn split(job: &Job, file: &AgentKinds, sized: &AgentKinds) -> (Option<Needs>, bool) {
    let fits_an_agent = |needs: &Needs| file.room_for(&needs.each_copy, &job.selector) > 0;
    if fits_an_agent(&job.needs) || !job.is_divisible {
        return (None, fits_an_agent(&job.needs));
    }
    let fits_this_size =
        |needs: &Needs| sized.room_for(&needs.each_copy, &job.selector) >= needs.gang;
    let fewest = job.needs.ways_to_split().find(fits_this_size);
    let fewest = fewest.or_else(|| job.needs.ways_to_split().find(fits_an_agent));
    let could_fit = fewest.is_some();
    (fewest, could_fit)
}

impl TaskList {
    /// The list as it is played on the agents `sized`, which are of the kinds in `file`.
    ///
    /// A job that gives no number of nodes, and is wider than any agent, becomes a gang of the fewest copies that fit.
    ///
    /// # Errors
    /// If the tasks ask for something of which the cluster says nothing.
    pub(crate) fn fitted_to(
        &self,
        file: &AgentKinds,
        sized: &AgentKinds,
    ) -> Result<Self, ReadError> {
        self.check_against(file)?;
        let has_pods = file.0.keys().all(|(room, _)| room.contains_key(PODS));
        let mut fitter = Fitter {
            file,
            sized,
            has_partitions: file.labels().any(|labels| !labels.partitions.is_empty()),
            pod: scalars(&[(PODS, Scalar::from_millis(1000 * i64::from(has_pods)))])
                .map_err(ReadError::new)?,
            known: HashMap::new(),
        };
        let (mut list, mut gangs) = (self.clone(), 0);
        for copies in list.tasks.chunk_by_mut(|a, b| Arc::ptr_eq(&a.job, &b.job)) {
            let job = Arc::new(fitter.fit(&copies[0].job));
            if 2 * job.selector.constraints().len() > MAX_CONSTRAINTS {
                let cause = format_args!(
                    "it names over {} pairs of a GPU model and a partition",
                    MAX_CONSTRAINTS / 2
                );
                return Err(ReadError::at(
                    format_args!("task {}", quoted(copies[0].name())),
                    cause,
                ));
            }
            if job.needs.gang > copies[0].gang() {
                gangs += copies.len();
            }
            copies
                .iter_mut()
                .for_each(|task| task.job = Arc::clone(&job));
        }
        if gangs > 0 {
            list.notes.push(format!(
                "Made gangs, since they are wider than any agent: jobs ({gangs})"
            ));
        }
        if !fitter.has_partitions
            && self
                .tasks
                .iter()
                .any(|task| task.selector().partitions != self.tasks[0].selector().partitions)
        {
            list.notes
                .push("Played as one partition, since the cluster names none".to_owned());
        }
        Ok(list)
    }

    /// A list may name a few things that the cluster has lost. If nothing matches, the two files use different words.
    fn check_against(&self, file: &AgentKinds) -> Result<(), ReadError> {
        let naming = |names: fn(&Selector) -> &[String],
                      accepts: fn(&Selector, &Labels) -> bool| {
            let mut selectors = self
                .tasks
                .iter()
                .map(Task::selector)
                .filter(|selector| !names(selector).is_empty());
            let first = selectors.clone().next()?;
            let is_matched =
                selectors.any(|selector| file.labels().any(|labels| accepts(selector, labels)));
            (!is_matched).then(|| quoted(&names(first)[0]))
        };
        if let Some(model) = naming(|selector| &selector.gpu_models, Selector::accepts_model) {
            return Err(ReadError::new(format_args!(
                "no agent has a GPU model that the tasks name, such as {model}; --column tasks.gpu_model= lets them take any"
            )));
        }
        if file.labels().any(|labels| !labels.partitions.is_empty())
            && let Some(partition) =
                naming(|selector| &selector.partitions, Selector::accepts_partition)
        {
            return Err(ReadError::new(format_args!(
                "no agent is in a partition that the tasks name, such as {partition}; --column partition= plays all as one"
            )));
        }
        for task in &self.tasks {
            let is_absent = |name: &String| file.0.keys().all(|(room, _)| !room.contains_key(name));
            if let Some(name) = task.extended_resources().find(is_absent) {
                return Err(ReadError::new(format_args!(
                    "task {} needs {}, which no agent has; --column extended= leaves such resources out",
                    quoted(task.name()),
                    quoted(&name)
                )));
            }
        }
        Ok(())
    }
}
