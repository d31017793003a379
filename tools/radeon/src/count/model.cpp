#include "count/model.h"

#include <algorithm>
#include <deque>
#include <limits>

namespace radeon {
namespace {

using Time = i64;
using std::max;

constexpr Time never = std::numeric_limits<Time>::max();

// The assumptions, in cycles. None was measured on a Radeon.
namespace latency {
constexpr Time vector = 4, wmma = 2, transcendental = 6, scalar = 2;
constexpr Time shared = 40, memory = 400, scalar_memory = 40;
constexpr Time taken_branch = 16, barrier = 20, next_workgroup = 300;
} // namespace latency
constexpr Time transcendental_rate = 4, shared_backlog = 16;
constexpr u32 most_waves_on_simd = 16, shared_memory_of_unit = 64 * 1024, shared_granule = 1024;
constexpr u32 rounds = 2; // Each place runs so many workgroups, so that starts and ends overlap.

struct Player {
    const std::vector<Step> *steps;
    u32 group, simd;
    size_t position = 0;
    Time ready = 0;               // When the next step has all that it needs but its unit.
    const Timing *next = nullptr; // Null at a barrier, and at the end.
    std::array<Time, Timing::register_count> written{};
    std::array<std::deque<Time>, queue_count> in_flight;
};

struct Simd {
    std::vector<Player *> players;       // Oldest first, which is also their priority.
    std::array<Time, unit_count> free{}; // When each class of instruction can issue again.
    Time transcendentals_done = 0;
    Player *chosen = nullptr;
    Time chosen_time = never;
};

// Two SIMDs share the ways to memory.
struct ComputeUnit {
    Time shared_done = 0, memory_done = 0;
};

class Replay {
public:
    Replay(const Program &program, const Trace &trace, u32 groups, u32 simds);
    Time run();

private:
    void prepare(Player &player, Time earliest);
    void choose(u32 index);
    Time occupy(Player &player, Time now);
    void issue(Player &player, Time now);
    void release(u32 group, Time now);

    const Program &program_;
    size_t waves_;
    std::vector<Player> players_;
    std::vector<Simd> simds_;
    std::array<ComputeUnit, 2> units_;
    std::vector<u32> rounds_left_;
};

Replay::Replay(const Program &program, const Trace &trace, u32 groups, u32 simds)
    : program_(program), waves_(trace.size()), simds_(simds), rounds_left_(groups, rounds) {
    for (u32 i = 0; i < groups * waves_; i++)
        players_.push_back(
            {.steps = &trace[i % waves_], .group = u32(i / waves_), .simd = i % simds});
    for (Player &player : players_) {
        simds_[player.simd].players.push_back(&player);
        prepare(player, player.group * latency::next_workgroup);
    }
}

// Passes hints and waits, which need no unit, and finds when the next step's inputs are there.
void Replay::prepare(Player &player, Time earliest) {
    player.ready = earliest;
    for (; player.position < player.steps->size(); player.position++) {
        const Timing &timing =
            program_.instructions()[(*player.steps)[player.position].index].timing;
        if (timing.unit == Unit::hint) continue;
        if (timing.unit != Unit::wait) {
            for (const auto &[first, count] : timing.sources)
                for (u32 i = 0; i < count; i++)
                    player.ready = max(player.ready, player.written[first + i]);
            player.next = &timing;
            return;
        }
        for (u32 queue = 0; queue < queue_count; queue++) {
            for (auto &times = player.in_flight[queue]; times.size() > timing.waits[queue];
                 times.pop_front())
                player.ready = max(player.ready, times.front());
        }
        player.ready++;
    }
    player.next = nullptr;
}

void Replay::choose(u32 index) {
    Simd &simd = simds_[index];
    simd.chosen_time = never;
    for (Player *player : simd.players) {
        if (!player->next) continue;
        const Time time = max(player->ready, simd.free[size_t(player->next->unit)]);
        if (time < simd.chosen_time) {
            simd.chosen_time = time;
            simd.chosen = player;
        }
    }
}

// Books the next step's unit, and returns when its result is there.
Time Replay::occupy(Player &player, Time now) {
    Simd &simd = simds_[player.simd];
    ComputeUnit &unit = units_[player.simd / 2];
    const Timing &timing = *player.next;
    const auto block = [](Simd &where, Unit kind, Time until) {
        where.free[size_t(kind)] = max(where.free[size_t(kind)], until);
    };
    block(simd, timing.unit, now + 1);
    // A WMMA runs on the vector unit, so their times add.
    if (timing.unit <= Unit::transcendental) {
        for (const Unit kind : {Unit::wmma, Unit::vector, Unit::transcendental})
            block(simd, kind, now + timing.cycles);
    }

    switch (timing.unit) {
    case Unit::wmma: return now + timing.cycles + latency::wmma;
    case Unit::vector: return now + timing.cycles + latency::vector;
    case Unit::transcendental:
        simd.transcendentals_done =
            max(simd.transcendentals_done, now) + transcendental_rate * timing.cycles;
        block(simd, timing.unit, simd.transcendentals_done - transcendental_rate + 1);
        return simd.transcendentals_done + latency::transcendental;
    case Unit::shared:
        unit.shared_done =
            max(unit.shared_done, now) + max(1U, (*player.steps)[player.position].bank_cycles);
        for (const u32 user : {player.simd, player.simd ^ 1})
            block(simds_[user], timing.unit, unit.shared_done - shared_backlog);
        player.in_flight[shared_accesses].push_back(unit.shared_done + latency::shared);
        return now;
    case Unit::memory:
        unit.memory_done = max(unit.memory_done, now) + timing.cycles;
        if (timing.is_load)
            player.in_flight[memory_loads].push_back(unit.memory_done + latency::memory);
        return now;
    case Unit::scalar_memory:
        player.in_flight[scalar_loads].push_back(now + latency::scalar_memory);
        return now;
    default: return now + latency::scalar;
    }
}

void Replay::issue(Player &player, Time now) {
    const Timing &timing = *player.next;
    const Time done = occupy(player, now);
    for (const auto &[first, count] : timing.results)
        std::fill_n(&player.written[first], count, done);

    const std::vector<Step> &steps = *player.steps;
    const size_t next = ++player.position;
    if (timing.unit == Unit::barrier || next == steps.size()) {
        player.next = nullptr;
        return release(player.group, now);
    }
    const bool jumped = steps[next].index != steps[next - 1].index + 1;
    prepare(player, now + (jumped ? latency::taken_branch : 1));
    choose(player.simd);
    if (timing.unit == Unit::shared) choose(player.simd ^ 1);
}

// Once all its waves have stopped, a workgroup passes the barrier or makes way for the next.
void Replay::release(u32 group, Time now) {
    const std::span members(&players_[group * waves_], waves_);
    if (std::ranges::none_of(members, [](const Player &p) { return p.next != nullptr; })) {
        const auto has_ended = [](const Player &p) { return p.position == p.steps->size(); };
        if (std::ranges::all_of(members, has_ended) && --rounds_left_[group] > 0) {
            for (Player &player : members) {
                player.position = 0;
                std::vector<Player *> &order = simds_[player.simd].players;
                std::erase(order, &player);
                order.push_back(&player);
            }
        }
        for (Player &player : members) prepare(player, now + latency::barrier);
    }
    for (u32 simd = 0; simd < simds_.size(); simd++) choose(simd);
}

Time Replay::run() {
    for (u32 simd = 0; simd < simds_.size(); simd++) choose(simd);
    for (Time now = 0;;) {
        const Simd &first = *std::ranges::min_element(simds_, {}, &Simd::chosen_time);
        if (first.chosen_time == never) return now;
        now = first.chosen_time;
        issue(*first.chosen, now);
    }
}

} // namespace

Estimate estimate(const Launch &launch, const Program &program, const Trace &trace) {
    const u32 units = launch.spans_both_units ? 2 : 1, simds = 2 * units, waves = u32(trace.size());
    const u32 registers =
        round_up(launch.vgprs * launch.wave_size / lane_count, launch.gpu.register_granule);
    const u32 by_registers =
        std::min(most_waves_on_simd, launch.gpu.vector_registers / registers) * simds / waves;
    const u32 by_memory =
        units * shared_memory_of_unit / max(round_up(launch.shared_size, shared_granule), 1U);
    const u32 groups = max(std::min(by_registers, by_memory), 1U);
    const Time time = Replay(program, trace, groups, simds).run();
    return {groups * waves, simds, double(time) * simds / (groups * rounds)};
}

} // namespace radeon
