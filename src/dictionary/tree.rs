//! The k-d tree over a dictionary's leaves.
//!
//! Leaves split at the median of their widest feature. Above them the tree grows as a B-tree does:
//! a node holds the bounding boxes of up to sixteen children, tested in two vectors, and a full
//! node splits in two along its widest feature. So all leaves are at one depth whatever the order
//! of the input, and no insertion has to rebuild a subtree.

use super::bucket::{Bucket, widest};
use crate::error::Result;
use crate::simd::*;

const VECTORS: usize = 2;
pub(super) const FANOUT: usize = VECTORS * LANES;

/// Far more levels than any memory could fill.
const MAX_DEPTH: usize = 32;

/// Box distances and centre distances round differently, so a box gets the benefit of this doubt.
const SLACK: f64 = 1.0 + 1e-9;

/// The work of testing `nodes` and scanning `leaves` that hold `blocks` in all, in centres visited.
#[inline(always)]
pub(super) fn work(nodes: usize, leaves: usize, blocks: usize) -> usize {
    32 * nodes + 16 * leaves + blocks * LANES
}

/// A child's place in its parent.
#[derive(Clone, Copy, Debug, Default)]
struct Link {
    node: u32,
    lane: u32,
}

#[derive(Clone, Debug)]
struct Node {
    /// Leaves if `height` is 0, and nodes otherwise.
    children: [u32; FANOUT],
    len: usize,
    height: u32,
    parent: Option<Link>,
}

/// The range of one feature in each child of a node. Unused lanes are empty ranges.
#[derive(Clone, Copy, Debug)]
struct Ranges {
    low: [Lanes; VECTORS],
    high: [Lanes; VECTORS],
}

impl Ranges {
    const NOTHING: (f64, f64) = (f64::INFINITY, f64::NEG_INFINITY);
    const EMPTY: Self =
        Self { low: [Lanes::INFINITY; VECTORS], high: [Lanes([f64::NEG_INFINITY; LANES]); VECTORS] };

    fn get(&self, lane: usize) -> (f64, f64) {
        (numbers(&self.low)[lane], numbers(&self.high)[lane])
    }

    fn set(&mut self, lane: usize, (low, high): (f64, f64)) {
        (numbers_mut(&mut self.low)[lane], numbers_mut(&mut self.high)[lane]) = (low, high);
    }

    fn hull(&self) -> (f64, f64) {
        (0..FANOUT).map(|lane| self.get(lane)).fold(Self::NOTHING, union)
    }
}

fn union(a: (f64, f64), b: (f64, f64)) -> (f64, f64) {
    (if b.0 < a.0 { b.0 } else { a.0 }, if b.1 > a.1 { b.1 } else { a.1 })
}

/// Boxes are always tight, so they follow from the leaves and need not be saved.
#[derive(Clone, Debug)]
pub(super) struct Tree {
    features: usize,
    root: usize,
    nodes: Vec<Node>,
    /// For each node, one entry for each feature.
    boxes: Vec<Ranges>,
    leaf_parents: Vec<Link>,
    spare_nodes: Vec<usize>,
    spare_leaves: Vec<usize>,
}

impl Tree {
    /// Builds the tree whose nodes, level by level from the bottom, have these numbers of
    /// children; `None` if they do not add up to a tree over `leaves`.
    pub fn from_levels(features: usize, leaves: &[Bucket], levels: &[Vec<u8>]) -> Option<Self> {
        (1..=MAX_DEPTH).contains(&levels.len()).then_some(())?;
        let mut tree = Self {
            features,
            root: 0,
            nodes: Vec::new(),
            boxes: Vec::new(),
            leaf_parents: vec![Link::default(); leaves.len()],
            spare_nodes: Vec::new(),
            spare_leaves: Vec::new(),
        };
        let mut below = 0..leaves.len();
        for (height, level) in levels.iter().enumerate() {
            let first = tree.nodes.len();
            for &count in level {
                tree.boxes.try_reserve(features).ok()?;
                tree.root = tree.new_node(height as u32);
                (1..FANOUT).contains(&count.into()).then_some(())?;
                for _ in 0..count {
                    tree.adopt(tree.root, below.next()?, leaves);
                }
            }
            below.is_empty().then_some(())?;
            below = first..tree.nodes.len();
        }
        (below.len() == 1).then_some(tree)
    }

    /// The inverse of [`from_levels`](Self::from_levels): the leaves in order, and the levels.
    pub fn to_levels(&self) -> (Vec<usize>, Vec<Vec<u8>>) {
        let (mut row, mut levels) = (vec![self.root], Vec::new());
        for _ in 0..self.depth() {
            let nodes = row.iter().map(|&node| &self.nodes[node]);
            levels.insert(0, nodes.clone().map(|node| node.len as u8).collect());
            row = nodes.flat_map(|node| &node.children[..node.len]).map(|&child| child as usize).collect();
        }
        (row, levels)
    }

    pub fn depth(&self) -> usize {
        self.nodes[self.root].height as usize + 1
    }

    pub fn n_leaves(&self) -> usize {
        self.leaf_parents.len() - self.spare_leaves.len()
    }

    /// Fills `found` with the leaves whose box is within the squared distance `reach` of `x`, and
    /// returns the number of nodes tested.
    #[inline(always)]
    pub fn within<S: Simd>(&self, simd: S, x: &[f64], reach: f64, found: &mut Vec<u32>) -> usize {
        found.clear();
        found.push(self.root as u32);
        let mut next = 0;
        for _ in 0..self.depth() {
            let level_end = found.len();
            while next < level_end {
                let node = found[next] as usize;
                let gaps = self.gaps(simd, node, x).0;
                let near = gaps[0].simd_le(reach * SLACK).to_bitmask()
                    | gaps[1].simd_le(reach * SLACK).to_bitmask() << LANES;
                // Packing all sixteen and cutting back spares a branch for each child.
                let children = fearless_simd::u32x16::load_array_ref(simd, &self.nodes[node].children);
                let packed = children.compress(fearless_simd::mask32x16::from_bitmask(simd, near));
                let kept = found.len() + (near.count_ones() as usize).min(self.nodes[node].len);
                found.extend_from_slice(packed.as_slice());
                found.truncate(kept);
                next += 1;
            }
        }
        found.drain(..next);
        next
    }

    /// Offers leaves to `search`, nearest box first, while they may hold a centre within `bound`.
    /// `search` returns the least squared distance so far. Returns the number of nodes tested.
    pub fn descend(&self, x: &[f64], mut bound: f64, search: &mut dyn FnMut(usize) -> f64) -> usize {
        self.descend_from(self.root, x, &mut bound, search)
    }

    fn descend_from(
        &self,
        node: usize,
        x: &[f64],
        bound: &mut f64,
        search: &mut dyn FnMut(usize) -> f64,
    ) -> usize {
        let mut gaps = [Lanes::ZERO; VECTORS];
        dispatch!(|simd| self.gaps(simd, node, x).store(&mut gaps));
        let gaps = numbers_mut(&mut gaps);
        let node = &self.nodes[node];
        let mut tested = 1;
        for _ in 0..node.len {
            let Some(lane) = first_least(gaps).filter(|&lane| gaps[lane] <= *bound * SLACK) else { break };
            gaps[lane] = f64::INFINITY;
            match node.height {
                0 => *bound = search(node.children[lane] as usize),
                _ => tested += self.descend_from(node.children[lane] as usize, x, bound, search),
            }
        }
        tested
    }

    /// The squared distance from `x` to the box of each child.
    #[inline(always)]
    fn gaps<S: Simd>(&self, simd: S, node: usize, x: &[f64]) -> Wide<S, VECTORS> {
        let mut sums = Wide::splat(simd, 0.0);
        for (ranges, &coordinate) in self.ranges(node).iter().zip(x) {
            let coordinate = f64x8::splat(simd, coordinate);
            for i in 0..VECTORS {
                let inside = coordinate.max(ranges.low[i].load(simd)).min(ranges.high[i].load(simd));
                sums.0[i] = (inside - coordinate).mul_add(inside - coordinate, sums.0[i]);
            }
        }
        sums
    }

    /// Starts loading what an insertion into one of these leaves will need.
    #[inline(always)]
    pub fn prefetch_parents(&self, leaves: &[u32]) {
        for &leaf in leaves {
            prefetch(self.leaf_parents.as_ptr().wrapping_add(leaf as usize));
        }
    }

    /// The leaf whose box would stretch least to hold `x`, starting from a good guess. Adding there
    /// keeps boxes from growing into each other.
    pub fn closest_box(&self, x: &[f64], guess: usize) -> usize {
        let gap = |leaf: usize| {
            let Link { node, lane } = self.leaf_parents[leaf];
            let ranges = self.ranges(node as usize).iter().map(|ranges| ranges.get(lane as usize));
            ranges.zip(x).map(|((low, high), &x)| (low - x).max(x - high).max(0.0).powi(2)).sum::<f64>()
        };
        let mut best = (gap(guess), guess);
        if best.0 > 0.0 {
            self.descend(x, best.0, &mut |leaf| {
                best = if gap(leaf) < best.0 { (gap(leaf), leaf) } else { best };
                best.0
            });
        }
        best.1
    }

    /// Stretches the boxes above `leaf` over its new centre `x`.
    pub fn include(&mut self, leaf: usize, x: &[f64]) {
        let mut link = Some(self.leaf_parents[leaf]);
        while let Some(Link { node, lane }) = link {
            let mut stretched = false;
            for (ranges, &coordinate) in self.ranges_mut(node as usize).iter_mut().zip(x) {
                let old = ranges.get(lane as usize);
                stretched |= (coordinate < old.0) | (coordinate > old.1);
                ranges.set(lane as usize, union(old, (coordinate, coordinate)));
            }
            link = self.nodes[node as usize].parent.filter(|_| stretched);
        }
    }

    /// Tightens the boxes above `leaf` after it lost a centre, and retires it if it is empty.
    /// The tree must still hold a centre.
    pub fn tighten(&mut self, leaf: usize, leaves: &[Bucket]) {
        let mut link = self.leaf_parents[leaf];
        if leaves[leaf].len() == 0 {
            self.spare_leaves.push(leaf);
            while self.disown(link) == 0 {
                self.spare_nodes.push(link.node as usize);
                link = self.nodes[link.node as usize].parent.expect("the root keeps a child");
            }
        } else if !self.fit(link, leaves) {
            return;
        }
        while let Some(parent) = self.nodes[link.node as usize].parent
            && self.fit(parent, leaves)
        {
            link = parent;
        }
    }

    /// Replaces `leaf` by its two halves, and returns the number of the new leaf.
    pub fn split(&mut self, leaf: usize, leaves: &mut Vec<Bucket>) -> Result<usize> {
        // Everything that can fail comes first, so that failure leaves the tree whole.
        leaves.try_reserve(1)?;
        self.leaf_parents.try_reserve(1)?;
        self.nodes.try_reserve(self.depth() + 1)?;
        self.boxes.try_reserve((self.depth() + 1) * self.features)?;
        let [lower, upper] = leaves[leaf].halves()?;

        leaves[leaf] = lower;
        let sibling = self.spare_leaves.pop().unwrap_or(leaves.len());
        if sibling == leaves.len() {
            leaves.push(upper);
            self.leaf_parents.push(Link::default());
        } else {
            leaves[sibling] = upper;
        }
        self.add_sibling(self.leaf_parents[leaf], sibling, leaves);
        Ok(sibling)
    }

    /// Places `sibling` beside the child at `link`, from which it has just been split.
    fn add_sibling(&mut self, link: Link, sibling: usize, leaves: &[Bucket]) {
        let node = link.node as usize;
        self.fit(link, leaves);
        self.adopt(node, sibling, leaves);
        if self.nodes[node].len < FANOUT {
            return;
        }
        let height = self.nodes[node].height;
        let (order, cut) = self.best_cut(node);
        let children = order.map(|lane| self.nodes[node].children[lane] as usize);
        self.nodes[node].len = 0;
        self.ranges_mut(node).fill(Ranges::EMPTY);
        let half = self.new_node(height);
        for (rank, child) in children.into_iter().enumerate() {
            self.adopt(if rank < cut { node } else { half }, child, leaves);
        }
        if node == self.root {
            self.root = self.new_node(height + 1);
            self.adopt(self.root, node, leaves);
        }
        self.add_sibling(self.nodes[node].parent.expect("it is not the root"), half, leaves);
    }

    /// Orders a full node's children along its widest feature, and finds the cut in the middle
    /// third at which the two sides overlap least.
    fn best_cut(&self, node: usize) -> ([usize; FANOUT], usize) {
        let ranges = &self.ranges(node)[widest(self.ranges(node).iter().map(Ranges::hull))];
        let middle = |lane: usize| ranges.get(lane).0 + ranges.get(lane).1;
        let mut order: [usize; FANOUT] = std::array::from_fn(|lane| lane);
        order.sort_by(|&a, &b| middle(a).total_cmp(&middle(b)));
        let hull = |lanes: &[usize]| lanes.iter().map(|&lane| ranges.get(lane)).fold(Ranges::NOTHING, union);
        let overlap = |cut: usize| (hull(&order[..cut]).1 - hull(&order[cut..]).0).max(0.0);
        let cuts = [8, 7, 9, 6, 10, 5, 11].into_iter();
        (order, cuts.min_by(|&a, &b| overlap(a).total_cmp(&overlap(b))).unwrap_or(FANOUT / 2))
    }

    fn new_node(&mut self, height: u32) -> usize {
        let node = Node { children: [0; FANOUT], len: 0, height, parent: None };
        if let Some(spare) = self.spare_nodes.pop() {
            self.nodes[spare] = node;
            return spare;
        }
        self.nodes.push(node);
        self.boxes.extend(std::iter::repeat_n(Ranges::EMPTY, self.features));
        self.nodes.len() - 1
    }

    fn adopt(&mut self, node: usize, child: usize, leaves: &[Bucket]) {
        let link = Link { node: node as u32, lane: self.nodes[node].len as u32 };
        self.nodes[node].len += 1;
        self.connect(link, child);
        self.fit(link, leaves);
    }

    /// Removes the child at `link`, and returns how many its parent has left.
    fn disown(&mut self, link: Link) -> usize {
        let node = link.node as usize;
        let last = self.nodes[node].len - 1;
        self.nodes[node].len = last;
        self.connect(link, self.nodes[node].children[last] as usize);
        for ranges in self.ranges_mut(node) {
            ranges.set(link.lane as usize, ranges.get(last));
            ranges.set(last, Ranges::NOTHING);
        }
        last
    }

    fn connect(&mut self, link: Link, child: usize) {
        let parent = &mut self.nodes[link.node as usize];
        parent.children[link.lane as usize] = child as u32;
        match parent.height {
            0 => self.leaf_parents[child] = link,
            _ => self.nodes[child].parent = Some(link),
        }
    }

    /// Measures the box of the child at `link` afresh, and tells whether it changed.
    fn fit(&mut self, link: Link, leaves: &[Bucket]) -> bool {
        let (node, lane) = (link.node as usize, link.lane as usize);
        let child = self.nodes[node].children[lane] as usize;
        let mut changed = false;
        for k in 0..self.features {
            let extent = match self.nodes[node].height {
                0 => leaves[child].extent(k),
                _ => self.ranges(child)[k].hull(),
            };
            changed |= self.ranges(node)[k].get(lane) != extent;
            self.ranges_mut(node)[k].set(lane, extent);
        }
        changed
    }

    #[inline(always)]
    fn ranges(&self, node: usize) -> &[Ranges] {
        &self.boxes[node * self.features..][..self.features]
    }

    fn ranges_mut(&mut self, node: usize) -> &mut [Ranges] {
        &mut self.boxes[node * self.features..][..self.features]
    }
}
